"""A client for Isaac GR00T's ZeroMQ policy server, in each of its three revisions."""

import json
import math
from typing import Any

import zmq
from zmq.utils.monitor import recv_monitor_message

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import PolicyError
from sim2real_bridge.contract.quantities import Tensors
from sim2real_bridge.contract.schema import SettingError
from sim2real_bridge.policy import wire
from sim2real_bridge.policy.remote import RemotePolicy, ServerError

DEFAULT_PORT = 5555
LOST = zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED


class GrootPolicy(RemotePolicy):
    """Inputs are video.NAME, state.NAME and the language key; outputs are action.NAME."""

    SCHEMES, EXAMPLE = ("tcp",), f"tcp://127.0.0.1:{DEFAULT_PORT}"

    def __init__(self, endpoint: str, deployment: Deployment) -> None:
        super().__init__(endpoint, deployment)
        self._contract = contract = deployment.contract
        for name, spec in contract.inputs.items():
            term = spec.terms[0]
            form = (getattr(term, "layout", ""), getattr(term, "dtype", ""))
            if name.startswith("video.") and form != ("HWC", "uint8"):
                problem = "GR00T takes one image term, with layout HWC and dtype uint8. Give that."
                raise SettingError(f"inputs.{name}.terms", problem)
        self._socket: Any = None
        self._encoder: wire.Encoder = wire.npy_array
        self._flat = False

    def _connect(self) -> None:
        self._socket = zmq.Context.instance().socket(zmq.REQ)
        socket, host = self._socket, self._address["host"]
        socket.linger, socket.maxmsgsize, socket.ipv6 = 0, wire.MAX_REPLY_BYTES, ":" in host
        # ZeroMQ hides a lost connection, which would pass for a slow reply.
        self._monitor, self._poller = socket.get_monitor_socket(LOST), zmq.Poller()
        self._poller.register(socket, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)
        socket.connect(f"tcp://{host}:{self._address['port'] or DEFAULT_PORT}")
        modalities = self._request("get_modality_config")
        # There is no version field, but each revision writes this reply in its own way.
        sample = modalities["action"]
        self._flat = isinstance(sample["as_json"], str)
        self._encoder = (
            wire.msgpack_numpy_array if "__ModalityConfig__" in sample else wire.npy_array
        )
        self._check(
            {
                k: json.loads(v["as_json"]) if self._flat else v["as_json"]
                for k, v in modalities.items()
            }
        )

    def _check(self, modalities: dict[str, Any]) -> None:
        """The server says which keys it takes, and at which past ticks."""
        inputs, wanted = self._contract.inputs, {}
        for group in ("video", "state", "language"):
            for key in modalities.get(group, {}).get("modality_keys", ()):
                name = key if self._flat or group == "language" else f"{group}.{key}"
                wanted[name] = modalities[group]["delta_indices"]
        if absent := wanted.keys() - inputs.keys():
            raise PolicyError(
                f"{self.name} takes {', '.join(sorted(absent))}, but the contract's inputs are "
                f"{', '.join(inputs)}. Give the inputs the server's names."
            )
        for name, ticks in wanted.items():
            term = inputs[name].terms[0]
            reverse = term.history is not None and term.history.order == "newest_first"
            if ticks != (ours := list(range(1 - term.length, 1))[:: -1 if reverse else 1]):
                raise PolicyError(
                    f"{self.name} takes '{name}' at the ticks {ticks}, but the contract gives "
                    f"{ours}. Correct the term's history."
                )
        self._steps = {name: len(ticks) for name, ticks in wanted.items()}

    def _disconnect(self) -> None:
        if self._socket:
            self._socket.disable_monitor()
            self._monitor.close(linger=0)
            self._socket.close()
        self._socket = None

    def _call(self, inputs: Tensors, fresh: bool) -> Any:
        if fresh and self._contract.stateful:
            self._request("reset", {"options": None})
        observation: dict[str, Any] = (
            {} if self._flat else {"video": {}, "state": {}, "language": {}}
        )
        for name, steps in self._steps.items():
            tensor, (group, _, key) = inputs[name], name.partition(".")
            value: Any
            if tensor.dtype.kind == "U":
                group, key, value = "language", name, [tensor.ravel().tolist()]
            else:
                value = tensor.reshape(1, steps, *(tensor.shape[-3:] if group == "video" else [-1]))
            if self._flat:
                observation[name] = value
            else:
                observation[group][key] = value
        if self._flat:
            actions = self._request("get_action", observation)
        else:
            reply, _ = self._request("get_action", {"observation": observation, "options": None})
            actions = {f"action.{key}": value for key, value in reply.items()}
        return {k: wire.to_array(v) if k in self._outputs else None for k, v in actions.items()}

    def _request(self, endpoint: str, data: Any = None) -> Any:
        request = {"endpoint": endpoint, "data": data, "api_token": self._key or None}
        content = wire.pack({k: v for k, v in request.items() if v is not None}, self._encoder)
        self._socket.send(content, zmq.NOBLOCK, copy=False)
        while not (ready := dict(self._poller.poll(math.ceil(1000 * self._left_s())))):
            pass
        if self._monitor in ready:
            if recv_monitor_message(self._monitor)["event"] == zmq.EVENT_CONNECT_RETRIED:
                raise ConnectionError("nothing listens there")
            raise ConnectionError(f"it hung up, or sent over {wire.MAX_REPLY_BYTES:,} bytes")
        if (content := self._socket.recv()) == b"ERROR":
            raise ServerError("it gave no reason")
        reply = wire.unpack(content)
        if isinstance(reply, dict) and "error" in reply:
            raise ServerError(reply["error"])
        return reply
