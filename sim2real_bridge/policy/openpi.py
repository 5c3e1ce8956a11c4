"""A client for openpi's WebSocket policy server."""

import logging
import socket
import ssl
from collections import deque
from typing import Any

from websockets.client import ClientProtocol
from websockets.frames import DATA_OPCODES, Frame, Opcode
from websockets.protocol import State
from websockets.uri import parse_uri

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Tensors
from sim2real_bridge.policy import wire
from sim2real_bridge.policy.remote import RemotePolicy, ServerError

READ_BYTES = 1 << 16
# At its debug level the library would log the handshake, and the key with it.
SILENT = logging.Logger(__name__, logging.CRITICAL + 1)


class OpenpiPolicy(RemotePolicy):
    """Each input is a key of the request. `images[wrist]` is `wrist` within the map `images`.

    The library's ready-made client cannot limit the time to send, so this one drives its protocol
    over a plain socket. It sends no pings, which a server that is compiling could not answer.
    """

    SCHEMES, EXAMPLE = ("ws", "wss"), "ws://127.0.0.1:8000"

    def __init__(self, endpoint: str, deployment: Deployment) -> None:
        super().__init__(endpoint, deployment)
        self._paths = {
            name: name.replace("]", "").split("[") for name in deployment.contract.inputs
        }
        self._socket: socket.socket | None = None

    def _connect(self) -> None:
        uri = parse_uri(self._address[0])
        self._protocol = ClientProtocol(uri, max_size=wire.MAX_REPLY_BYTES, logger=SILENT)
        self._frames: deque[Frame] = deque()
        self._socket = socket.create_connection((uri.host, uri.port), self._left_s())
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if uri.secure:
            context = ssl.create_default_context()
            self._socket = context.wrap_socket(self._socket, server_hostname=uri.host)
        request = self._protocol.connect()
        if self._key:
            request.headers["Authorization"] = f"Api-Key {self._key}"
        self._protocol.send_request(request)
        self._receive()  # the server speaks first, with metadata that has nothing we need

    def _disconnect(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _call(self, inputs: Tensors, fresh: bool) -> Any:
        request: dict[str, Any] = {}
        for name, (*parents, leaf) in self._paths.items():
            group, value = request, inputs[name]
            for parent in parents:
                group = group.setdefault(parent, {})
            group[leaf] = value.item() if value.dtype.kind == "U" else value
        if self._frames:
            self._receive()  # raises if it is the server's error
            raise ValueError("it answered twice")
        self._protocol.send_binary(wire.pack(request, wire.openpi_array))
        reply = wire.unpack(self._receive())
        return {k: wire.to_array(v) if k in self._outputs else None for k, v in reply.items()}

    def _receive(self) -> bytes:
        """Sends what is waiting, then reads one message."""
        frames: list[Frame] = []
        while not (frames and frames[-1].fin):
            while not self._frames:
                self._exchange()
            frames.append(self._frames.popleft())
        content = b"".join(frame.data for frame in frames)
        if frames[0].opcode is Opcode.TEXT:
            raise ServerError(content.decode(errors="replace"))
        return content

    def _exchange(self) -> None:
        protocol, connection = self._protocol, self._socket
        assert connection is not None
        if refusal := protocol.handshake_exc:
            raise ConnectionError(f"{refusal}; if it wants a key, set runner.api_key_env")
        if protocol.parser_exc:
            raise protocol.parser_exc
        if protocol.state in (State.CLOSING, State.CLOSED):
            raise ConnectionError("it closed the connection")
        for data in protocol.data_to_send():
            unsent = memoryview(data)
            while unsent:
                connection.settimeout(self._left_s())
                unsent = unsent[connection.send(unsent) :]
        connection.settimeout(self._left_s())
        if not (received := connection.recv(READ_BYTES)):
            raise ConnectionError("it closed the connection")
        protocol.receive_data(received)
        events = protocol.events_received()
        self._frames += [e for e in events if isinstance(e, Frame) and e.opcode in DATA_OPCODES]
