"""Random robots, policies, timing faults and tuning, against the relay's core."""

import json
import random
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks._rig import MS, Rig
from sim2real_bridge.contract.deployment import make_deployment
from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.contract.tuning import Tuning
from sim2real_bridge.safety.events import Stage

JUDGE_EVERY = 250
OUTPUTS = ["joint_trajectory"] * 4 + ["forward_position", "joint_state", "mixed", "compliant"]


def random_deployment(dice, folder):
    count, output = dice.choice([1, 1, 2, 2, 3, 7]), dice.choice(OUTPUTS)
    joints = [f"j{index}" for index in range(count + (output == "mixed"))]
    contract = {
        "format": 1,
        "model": "unused.onnx",
        "rate_hz": 50,
        "joints": joints,
        "default_position": 0.0,
        "inputs": {"obs": {"normalization": "none", "terms": [{"term": "joint_position"}]}},
        "action": {"output": "action", "mode": "absolute"},
        "servo": {"stiffness": 20.0, "damping": 0.5},
    }
    (folder / "policy.yaml").write_text(json.dumps(contract))
    values = {
        "policy": str(folder / "policy.yaml"),
        "motion.rate_hz": dice.choice([25.0, 50.0, 50.0, 100.0]),
        "motion.bandwidth_rad_s": dice.uniform(10, 60),
        "robot.use_controller_state": dice.random() < 0.25,
        # The guards are slack, so that the limits alone must hold.
        "guards.max_consecutive_interventions": 10_000,
        "guards.max_oscillation_s": 60.0,
    }
    for joint in joints:
        velocity = 10 ** dice.uniform(-1, 1)
        acceleration = velocity * 10 ** dice.uniform(0.3, 2.3)
        limits = {"velocity": velocity, "acceleration": acceleration}
        limits["jerk"] = acceleration * 10 ** dice.uniform(0.6, 3)
        if output == "compliant":
            limits = {"velocity": 5 * velocity, "effort": 10 ** dice.uniform(-0.5, 1.5)}
        limits |= {"min_position": -dice.uniform(0.01, 1) * velocity}
        limits |= {"max_position": dice.uniform(0.01, 1) * velocity}
        values |= {f"limits.{joint}.{kind}": value for kind, value in limits.items()}
    if output == "compliant":
        values["robot.drive"] = "compliant"
    elif output == "mixed":
        values |= {"outputs.arm.type": "joint_trajectory", "outputs.hand.type": "gripper_action"}
        values |= {"outputs.hand.joints": joints[-1:], "outputs.hand.max_effort": 1.0}
    elif output != "joint_trajectory":
        values |= {"outputs.arm.type": output, "outputs.arm.rate_hz": dice.choice([50.0, 100.0])}
    return make_deployment(values, "random")


class Episode:
    def __init__(self, seed):
        self._dice, self._noise = random.Random(seed), np.random.default_rng(seed)
        with tempfile.TemporaryDirectory() as folder:
            deployment = random_deployment(self._dice, Path(folder))
        self.rig, self._tuning, self._changes = Rig(deployment), Tuning(deployment), {}
        self._span = deployment.limits.max_position - deployment.limits.min_position
        self._tunables = [n for n in self._tuning.tunables if n.startswith(("limits", "motion"))]

    def run(self, ticks):
        """Only a step of a relay that is armed counts as a tick."""
        rig, dice, found = self.rig, self._dice, Counter()
        step_ns, late_ns, moved = rig.relay.step_ns, 0, False
        for tick in range(ticks):
            if not rig.relay.running:
                self._arm_again()
            elif rig.relay.supervisor.stage is Stage.START_POSE and tick % 50 == 0:
                rig.arm()  # compliant joints would be held there for ever
            roll, was_late_ns = dice.random(), late_ns
            # Often enough to be tested, and seldom enough that the relay does not stop streaming.
            late_ns = int(dice.random() ** 4 * step_ns * (1 if dice.random() < 0.05 else 0.3))
            elapsed_ns = step_ns - was_late_ns + late_ns
            if roll < 0.12:
                rig.step(elapsed_ns, for_chunk=self._send_chunk() and roll < 0.08)
            elif roll < 0.13:
                rig.step(elapsed_ns, send_delay_ns=dice.randrange(60 * MS))
            elif roll < 0.135:
                rig.step(elapsed_ns + dice.randrange(300 * MS), frozen=True)
            elif roll < 0.139:
                self._tune()
                rig.step(elapsed_ns)
            elif roll < 0.14:
                rig.step(elapsed_ns)
                self._fault()
            else:
                rig.step(elapsed_ns)
            moved = moved or bool(rig.position.any())
            if tick % JUDGE_EVERY == JUDGE_EVERY - 1:
                found.update(rig.violations())
        found.update(rig.violations())
        assert moved, "a relay that never moves would pass"
        return found

    def _arm_again(self):
        rig, stages = self.rig, [Stage.FULL] * 4 + [Stage.REDUCED, Stage.START_POSE]
        for attempt in range(5000):
            rig.step(rig.relay.step_ns)
            if rig.arm(self._dice.choice(stages)):
                return
            if attempt == 30:  # it may rest outside limits that were tightened meanwhile
                self._changes = {}
                rig.relay.tune(rig.deployment)
        raise AssertionError(rig.relay.blockers)

    def _send_chunk(self):
        dice, noise, rig = self._dice, self._noise, self.rig
        rows, size = dice.choice([1, 1, 2, 8, 30]), self._span * 10 ** dice.uniform(-3, 1)
        shape = (rows, len(size))
        walk = noise.standard_normal(shape) * size
        if dice.random() < 0.5:
            walk = rig.position + np.cumsum(walk[:1] + 0.1 * walk, axis=0) / rows
        return rig.send(walk, dice.choice([5, 20, 20, 100]) * MS, dice.randrange(80 * MS))

    def _tune(self):
        name = self._dice.choice(self._tunables)
        slider = self._tuning.tunables[name]
        lowest = slider.lowest if "position" in name else max(slider.lowest, slider.value / 10)
        changes = self._changes | {name: self._dice.uniform(lowest, slider.highest)}
        try:
            self.rig.relay.require_tunable(tuned := self._tuning.apply(changes))
        except BridgeError:
            return
        self._changes = changes
        self.rig.relay.tune(tuned)

    def _fault(self):
        rig, dice, count = self.rig, self._dice, len(self._span)
        dice.choice(
            [
                rig.relay.stop,
                lambda: rig.send([[dice.choice([np.nan, np.inf, 1e300])] * count]),
                lambda: rig.step(-dice.randrange(1, 5000) * MS),
                lambda: rig.step(dice.randrange(600, 5000) * MS, frozen=True),
                lambda: rig.relay.on_verdict("policy_runner", ["failed"], rig.now_ns),
            ]
        )()


def run_episode(seed, ticks=2000):
    return seed, Episode(seed).run(ticks)
