"""Policy servers on loopback, which use the real codecs and block while they infer.

`answer` takes an observation. It returns the reply, or bytes to send as they are, or raises.
"""

import asyncio
import io
import json
import threading
import traceback
from contextlib import suppress

import msgpack
import msgpack_numpy
import numpy as np
import zmq
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed


class OpenpiServer:
    def __init__(self, answer, key=None, port=0, tls=None):
        self.answer, self.connections, self._key = answer, 0, key
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(self._listen(port, tls))
        self.port = self._server.sockets[0].getsockname()[1]
        self.endpoint = f"{'wss' if tls else 'ws'}://127.0.0.1:{self.port}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    async def _listen(self, port, tls):
        options = {"compression": None, "max_size": None, "close_timeout": 0.1, "ssl": tls}
        return await serve(self._talk, "127.0.0.1", port, process_request=self._admit, **options)

    def _admit(self, connection, request):
        if self._key and request.headers.get("Authorization") != f"Api-Key {self._key}":
            return connection.respond(401, "Who are you?")
        return None

    async def _talk(self, connection):
        from openpi_client import msgpack_numpy as codec

        self.connections += 1
        with suppress(ConnectionClosed):
            await connection.send(codec.packb({}))
            async for request in connection:
                try:
                    reply = self.answer(codec.unpackb(request))
                except Exception:  # noqa: BLE001 (the protocol sends it as text)
                    await connection.send(traceback.format_exc())
                    await connection.close(1011)
                    break
                await connection.send(reply if isinstance(reply, bytes) else codec.packb(reply))

    async def _stop(self):
        self._server.close()
        await self._server.wait_closed()

    def close(self):
        if not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()


def _write_npy(array):
    np.save(file := io.BytesIO(), array)
    return {"__ndarray_class__": True, "as_npy": file.getvalue()}


def _read_npy(value):
    return np.load(io.BytesIO(value["as_npy"])) if "__ndarray_class__" in value else value


class GrootServer:
    """`keys` has each modality's names and ticks. `answer` sees flat names in every revision."""

    def __init__(self, answer, keys, revision="n1.7", key=None, port=0):
        self.answer, self.connections = answer, 0
        self.on_reset = lambda: None
        self._keys, self._revision, self._key = keys, revision, key
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.REP)
        self._socket.bind(f"tcp://127.0.0.1:{port or '*'}")
        self.endpoint = self._socket.last_endpoint.decode()
        self.port = int(self.endpoint.rpartition(":")[2])
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        newest = self._revision == "n1.7"
        write, read = (
            (msgpack_numpy.encode, msgpack_numpy.decode) if newest else (_write_npy, _read_npy)
        )
        with suppress(zmq.ContextTerminated):
            while True:
                request = msgpack.unpackb(self._socket.recv(), object_hook=read)
                try:
                    reply = self._reply(request)
                except Exception as error:  # noqa: BLE001 (the protocol sends it as a map)
                    reply = {"error": str(error)}
                content = reply if isinstance(reply, bytes) else msgpack.packb(reply, default=write)
                self._socket.send(content)
        self._socket.close(linger=0)

    def _reply(self, request):
        if self._key and request.get("api_token") != self._key:
            raise PermissionError("Unauthorized")
        flat = self._revision == "n1.5"
        if request["endpoint"] == "get_modality_config":
            self.connections += 1  # a client asks once for each
            return {group: self._modality(group, flat) for group in self._keys}
        if request["endpoint"] == "reset" and not flat:
            self.on_reset()
            return {}
        if flat:
            return self.answer(request["data"])
        seen = request["data"]["observation"]
        named = {f"{g}.{name}": v for g in ("video", "state") for name, v in seen[g].items()}
        if isinstance(actions := self.answer(named | seen["language"]), bytes):
            return actions
        return [{name.removeprefix("action."): v for name, v in actions.items()}, {}]

    def _modality(self, group, flat):
        names, ticks = self._keys[group]
        names = [f"{group}.{name}" if flat and group != "language" else name for name in names]
        fields = {"delta_indices": list(ticks), "modality_keys": names}
        marker = "__ModalityConfig__" if self._revision == "n1.7" else "__ModalityConfig_class__"
        return {marker: True, "as_json": json.dumps(fields) if flat else fields}

    def close(self):
        self._context.term()
        self._thread.join()
