"""One episode of a Gymnasium environment, and its score."""

import pickle
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.contract.schema import SettingError
from sim2real_bridge.contract.study import Run
from sim2real_bridge.sim.outcome import Margins, Outcome
from sim2real_bridge.sim.world_physics import instability
from sim2real_bridge.sim.wrappers import RandomWorlds

MAX_STEPS = 1_000_000


class EnvEpisode:
    """Raises SettingError, with keys below `run`."""

    def __init__(self, env: RandomWorlds, run: Run, seed: int) -> None:
        self.env, self._run = env, run
        if run.duration_s and not env.layout.is_timed:
            raise SettingError("duration_s", "the environment has no `dt`. Set layout.step_s.")
        self._last_step = max(round(to_ns(run.duration_s or 0) / env.layout.step_ns), 1)
        self.observation, self._info = env.reset(seed=seed)
        self._steps, self._return, self._margins = 0, 0.0, Margins()
        self.is_over = self._terminated = False

    def step(self, action: Any) -> None:
        self.observation, reward, self._terminated, truncated, self._info = self.env.step(action)
        self._steps, self._return = self._steps + 1, self._return + float(reward)
        self._margins.note_own(self._info)
        out_of_time = bool(self._run.duration_s) and self._steps >= self._last_step
        self.is_over = self._terminated or truncated or out_of_time
        if self._steps >= MAX_STEPS:
            raise SettingError("duration_s", f"an episode ran for {MAX_STEPS:,} steps. Set this.")

    def play(self, policy: Callable[[Any], Any]) -> Outcome:
        while not self.is_over:
            if not np.isfinite(action := policy(self.observation)).all():
                return self.outcome("The policy's action was not finite.")
            self.step(action)
        return self.outcome()

    def outcome(self, stopped: str = "", interventions: int = 0) -> Outcome:
        run, info = self._run, self._info
        if run.min_return is not None:
            self._margins.note("return", self._return - run.min_return)
            reason = "" if self._return >= run.min_return else "The return was too low."
        elif run.success == "info":
            if not (stopped or {"is_success", "success"} & set(info)):
                problem = "the last info has no `is_success` or `success`."
                raise SettingError("success", f"{problem} Choose another, or set min_return.")
            passed = info.get("is_success", info.get("success"))
            reason = "" if passed else str(info.get("reason") or "The task's own test failed.")
        elif run.success == "terminated":
            reason = "" if self._terminated else "Time ran out."
        else:
            reason = "The episode terminated." if self._terminated else ""
        has_physics = self.env.layout.model is not None
        unstable = instability(self.env.get_wrapper_attr("data")) if has_physics else ""
        reason = unstable or stopped or reason
        end = zlib.crc32(pickle.dumps(self.observation))
        return Outcome(not reason, -self._return, dict(self._margins), reason, interventions, end)
