"""The simulated twin of a real run."""

import tempfile
from collections import deque
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np

from sim2real_bridge.contract.deployment import Deployment, make_deployment
from sim2real_bridge.contract.errors import BridgeError, FileError
from sim2real_bridge.contract.parameter_file import given_parameters
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.dynamics.model import compile_model
from sim2real_bridge.dynamics.servoed_robot import ServoedRobot
from sim2real_bridge.gap import sources
from sim2real_bridge.gap.live_changes import tuned_deployments
from sim2real_bridge.gap.replay_feed import Queue
from sim2real_bridge.gap.uncertainty import white_noise
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.safety.events import Stage
from sim2real_bridge.sim.drivers import BridgeDriver
from sim2real_bridge.sim.loop import Simulation
from sim2real_bridge.trace.loading import load_trace
from sim2real_bridge.trace.recording import Progress
from sim2real_bridge.trace.trace import Samples, Trace

NAME = "its simulated twin"


class _Twin(Simulation):
    """The robot is simulated. Its goals, cameras, stages and live tuning are played back."""

    def __init__(self, deployment: Deployment, real: Trace, progress: Progress) -> None:
        super().__init__(deployment)
        self._real, self._progress, self._armed_ns = real, progress, 0
        self._tunings = Queue(iter(tuned_deployments(real, deployment)))
        self._stages = Queue(iter(real.stages))
        base = getattr(self.robot, "base_sources", ())
        self.played = [name for name in deployment.contract.sources if name not in base]
        self._queues: dict[str, deque[tuple[int, Reading]]] = {}
        for name in self.played:
            spec = deployment.contract.sources[name]
            if name in sources.specs(real):
                self._queues[name] = deque(sources.readings(real, name))
            elif spec.default is None and not (spec.command and spec.type == "twist"):
                problem = f"has no readings of '{name}' to play to the twin's policy."
                raise FileError(
                    real.name, "", f"{problem} Set record.images, or pass --model alone."
                )

    def start(self) -> list[str]:
        blockers, self._armed_ns = super().start(), self.robot.now_ns
        if blockers:
            raise BridgeError(f"The simulated twin could not be armed. {' '.join(blockers)}")
        return blockers

    def step(self) -> str:
        now_ns = self.robot.now_ns
        elapsed_ns = now_ns - self._armed_ns if self._armed_ns else 0
        shift_ns = now_ns - elapsed_ns - self._real.start_ns
        assert isinstance(self.driver, BridgeDriver)
        for tuned in self._tunings.until(now_ns - shift_ns):
            self.driver.tune(tuned)
        for stage in self._stages.until(now_ns - shift_ns) if self._armed_ns else ():
            self.driver.relay.shift(Stage(stage))
        for name, queue in self._queues.items():
            # Until it is armed, the last reading from before the real arming is repeated.
            while not self._armed_ns and len(queue) > 1 and queue[1][0] <= self._real.start_ns:
                queue.popleft()
            while queue and (queue[0][0] + shift_ns <= now_ns or not self._armed_ns):
                reading = queue[0][1]
                self.driver.sense(
                    name, replace(reading, stamp_ns=min(reading.stamp_ns + shift_ns, now_ns))
                )
                if not self._armed_ns:
                    break
                queue.popleft()
        if not elapsed_ns % to_ns(1.0):
            self._progress(elapsed_ns / to_ns(self._real.duration_s))
        return super().step()


def closed_loop_twin(real: Trace, deployment: Deployment, progress: Progress) -> Trace:
    """The same policy from the same start, on the robot of the deployment's `sim` parameters."""
    given = given_parameters(deployment.parameters)
    given = {
        key: value
        for key, value in given.items()
        if not key.startswith(("task.", "record.signals."))
    }
    start = real.position[0] if deployment.is_compliant else real.command.at(real.time_s[:1])[0]
    for joint, position in zip(real.joints, start.tolist(), strict=True):
        given[f"sim.joints.{joint}.start_position"] = position
    deployment = make_deployment(
        given | {"policy": str(deployment.contract_file)}, deployment.origin
    )
    twin = _Twin(deployment, real, progress)
    model = twin.robot.plant.model
    with tempfile.TemporaryDirectory() as folder:
        twin.record(
            file := Path(folder, "twin.mcap"), real.duration_s, _shared_sensors(model, real)
        )
        trace = load_trace(file)
    note = f"The twin was shown the real {', '.join(twin.played)}, so a fault in that cannot show."
    return replace(trace, name=NAME, success=None, notes=[note] * bool(twin.played))


def _shared_sensors(model: mujoco.MjModel, real: Trace) -> list[str]:
    return [name for i in range(model.nsensor) if (name := model.sensor(i).name) in real.signals]


def open_loop_twin(real: Trace, file: Path, progress: Progress) -> Trace:
    """The recorded commands, sent to the model's own position actuators."""
    robot = ServoedRobot(compile_model(file), list(real.joints), file)
    model, data = robot.model, robot.data
    if robot.floats:
        problem = (
            "has a floating base, which would fall without its policy. Pass --params-file too."
        )
        raise FileError(file, "", problem)
    if not (model.actuator_biasprm[robot.actuators, 1] < 0).all():
        raise FileError(file, "", "has an actuator that is no position servo. Use <position>.")
    data.qpos[robot.positions] = real.position[:3].mean(axis=0)
    step_s, sensors = float(model.opt.timestep), _shared_sensors(model, real)
    time_s = np.arange(real.time_s[0], real.time_s[-1] + 2 * step_s, step_s)
    states = np.empty((3, len(time_s), len(real.joints)))
    sensed = np.empty((len(time_s), model.nsensordata))
    for step, target in enumerate(real.command.at(time_s + step_s / 2)):
        dofs = robot.velocities
        states[:, step] = data.qpos[robot.positions], data.qvel[dofs], data.qfrc_actuator[dofs]
        data.ctrl[robot.actuators] = target
        mujoco.mj_step(model, data)
        sensed[step] = data.sensordata
        if not step % 5000:
            progress(step / len(time_s))
    position, velocity, effort = (Samples(time_s, values).at(real.time_s) for values in states)
    random = np.random.default_rng(0)
    position = random.normal(position, white_noise(real.time_s, real.position))
    if real.velocity is not None:
        velocity = random.normal(velocity, white_noise(real.time_s, real.velocity))
    signals = {
        name: Samples(
            time_s,
            sensed[:, (first := model.sensor(name).adr[0]) : first + model.sensor(name).dim[0]],
        )
        for name in sensors
    }
    note = "The twin was sent the real commands, with no delay, and given the real noise."
    return Trace(
        NAME,
        real.joints,
        real.time_s,
        position,
        real.command,
        velocity,
        effort,
        signals=signals,
        notes=[note],
    )
