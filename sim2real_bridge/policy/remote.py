"""What the servers' clients share: warm-up, deadlines, fresh connections and keys."""

import os
import re
import time
from typing import ClassVar

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import PolicyError
from sim2real_bridge.contract.quantities import Array, Tensors
from sim2real_bridge.contract.schema import SettingError
from sim2real_bridge.policy.interface import Backend, detail

# No user, password or query: an endpoint is logged.
ENDPOINT = re.compile(
    r"(?P<scheme>\w+)://(?P<host>[\w.-]+|\[[\da-fA-F:]+\])(:(?P<port>\d{1,5}))?(?P<path>/[\w./~-]*)?",
    re.ASCII,
)


class ServerError(Exception):
    """The server's own words about a failure."""


class RemotePolicy(Backend):
    """Neither protocol numbers its requests. So any failure ends the connection, and a reply that
    comes late has nowhere to go."""

    SCHEMES: ClassVar[tuple[str, ...]]
    EXAMPLE: ClassVar[str]

    def __init__(self, endpoint: str, deployment: Deployment) -> None:
        super().__init__(f"The server at {endpoint}", deployment.contract)
        self._runner = deployment.parameters.runner
        address = ENDPOINT.fullmatch(endpoint)
        if not address or address["scheme"] not in self.SCHEMES or int(address["port"] or 0) >> 16:
            raise SettingError(
                "runner.endpoint",
                f"{'is no address' if endpoint else 'missing'}. Write one such as {self.EXAMPLE}. "
                "A key goes in the environment variable that runner.api_key_env names.",
            )
        self._address = address
        # The setting is never quoted, in case it holds the key itself.
        self._key = os.environ.get(self._runner.api_key_env, "").strip()
        if self._runner.api_key_env and not re.fullmatch(r"[!-~]+", self._key):
            problem = "the environment variable that it names is not set to one word of ASCII."
            raise SettingError("runner.api_key_env", f"{problem} Export the key under that name.")
        self._warm, self._end_s = False, 0.0

    def infer(self, inputs: Tensors) -> Array:
        if not self._warm:
            self._within("warm_up_s", inputs)
            self.reset()
        return self._within("deadline_s", inputs)

    def close(self) -> None:
        self._warm = False
        self._disconnect()

    def _within(self, setting: str, inputs: Tensors) -> Array:
        limit_s = getattr(self._runner, setting)
        self._end_s = time.monotonic() + limit_s
        try:
            if not self._warm:
                self._connect()
            fresh, self._fresh = self._fresh, False
            action = self._action(self._call(inputs, fresh))
            self._warm = True
            return action
        except TimeoutError:
            problem = (
                f"{self.name} did not answer within runner.{setting}, {limit_s:g} s. Check the "
                "server and the network, or allow it longer."
            )
        except OSError as error:
            problem = (
                f"{self.name} cannot be reached ({self._quote(error)}). Start it, or correct "
                "runner.endpoint."
            )
        except ServerError as error:
            problem = f"{self.name} reported an error: {self._quote(error)}. See its log."
        except PolicyError as error:
            problem = self._hide_key(str(error))
        except Exception as error:  # noqa: BLE001 (a reply can be malformed in any way)
            problem = (
                f"{self.name} sent an unusable reply ({self._quote(error)}). Check that it is the "
                "kind of server that the contract's backend names."
            )
        self.close()
        raise PolicyError(problem)

    def _left_s(self) -> float:
        if (left_s := self._end_s - time.monotonic()) <= 0:
            raise TimeoutError
        return left_s

    def _quote(self, error: Exception) -> str:
        return detail(self._hide_key(str(error)) or type(error).__name__)

    def _hide_key(self, text: str) -> str:
        return text.replace(self._key, "<key>") if self._key else text

    def _connect(self) -> None:
        raise NotImplementedError

    def _disconnect(self) -> None:
        """At once, with no farewell."""
        raise NotImplementedError
