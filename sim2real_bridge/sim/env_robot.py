"""A Gymnasium environment as the robot behind the whole bridge."""

from types import SimpleNamespace

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.dynamics.kinematics import Kinematics
from sim2real_bridge.frames.tree import RecordedTree
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.policy.interface import Policy
from sim2real_bridge.sim.compliant_robot import CompliantRobot
from sim2real_bridge.sim.drivers import Driver
from sim2real_bridge.sim.env_episode import EnvEpisode
from sim2real_bridge.sim.episode import as_reading, interventions, refusal, require_fed, stop_reason
from sim2real_bridge.sim.loop import ARMING_PATIENCE_S
from sim2real_bridge.sim.outcome import Outcome
from sim2real_bridge.sim.robot import START_NS, SimRobot


class EnvPlant:
    """The environment stands still until it is released. Its observation is the only sensor."""

    def __init__(self, episode: EnvEpisode, deployment: Deployment) -> None:
        self.episode, self.layout, self._names = episode, episode.env.layout, deployment.joints
        self._every = -(-self.layout.step_ns // to_ns(deployment.parameters.sim.step_s))
        self.tick_ns = self.layout.step_ns // self._every
        self._ticks: int | None = None
        self._read(START_NS)

    def release(self) -> None:
        self._ticks = 0

    @property
    def acts(self) -> bool:
        """Whether the environment's next step begins with this tick."""
        return self._ticks is not None and self._ticks % self._every == 0

    def act(self, physical: Array) -> None:
        self.episode.step(self.layout.to_action(physical))

    def tick(self, now_ns: int) -> None:
        """What a step brought is seen when its time is over."""
        self._ticks = None if self._ticks is None else self._ticks + 1
        self.is_fresh = self._ticks is None or self.acts
        if self.is_fresh:
            self._read(now_ns)

    def _read(self, now_ns: int) -> None:
        layout, seen = self.layout, self.episode.observation
        self.stamps_ns = {key: now_ns - age for key, age in self.episode.env.senses.ages_ns.items()}
        velocity = layout.velocities(seen) if layout.given.velocity else ()
        stamp_ns, self.is_fresh = self.stamps_ns[layout.given.key], True
        self.reading = JointReading(stamp_ns, self._names, layout.positions(seen), velocity)


class StiffEnvRobot(SimRobot):
    def __init__(self, plant: EnvPlant, deployment: Deployment) -> None:
        self._env, self.now_ns, self.step_ns = plant, START_NS, plant.tick_ns
        self._names, self.joint_reading = deployment.joints, plant.reading
        self._start_controllers(deployment, self.position)
        self._sent = self.position

    @property
    def position(self) -> Array:
        return np.asarray(self._env.reading.position)

    @property
    def velocity(self) -> Array:
        return np.asarray(self.reference[1])

    def step(self) -> None:
        plant, step_ns = self._env, self._env.layout.step_ns
        if plant.acts:
            target = self._reference_at(self.now_ns + step_ns)[0]
            speed, self._sent = (target - self._sent) / to_s(step_ns), target
            plant.act(speed if plant.layout.given.action == "velocity" else target)
        self.now_ns += self.step_ns
        self.reference = self._reference_at(self.now_ns)
        plant.tick(self.now_ns)
        self.joint_reading = plant.reading


class CompliantEnvRobot(CompliantRobot):
    def __init__(self, plant: EnvPlant, deployment: Deployment) -> None:
        self._env, self.now_ns, self.step_ns = plant, START_NS, plant.tick_ns
        self.plant = SimpleNamespace(floats=False)  # type: ignore[assignment]
        self._waiting, self.active = [], None

    @property
    def position(self) -> Array:
        return np.asarray(self._env.reading.position)

    @property
    def joint_reading(self) -> JointReading:
        return self._env.reading

    def step(self) -> None:
        if self._env.acts:
            middle_ns = self.now_ns + self._env.layout.step_ns // 2
            while self._waiting and self._waiting[0].stamp_ns <= middle_ns:
                self.active = self._waiting.pop(0)
            self._env.act(self.commanded)
        self.now_ns += self.step_ns
        self._env.tick(self.now_ns)


def run_through_bridge(
    episode: EnvEpisode, deployment: Deployment, driver_type: type[Driver], policy: Policy
) -> Outcome:
    """Each of the contract's sources is the observation's entry of that name, or the whole."""
    layout, sources = episode.env.layout, deployment.contract.sources
    layout.require_joints(deployment, ("position", "velocity")[: 2 - deployment.is_compliant])
    fed = {
        name: name if layout.is_dict else ""
        for name, source in sources.items()
        if source.type in ("array", "image") and (name in layout.parts or not layout.is_dict)
    }
    require_fed(deployment, set(fed), "Make it an array or an image from the observation.")
    plant = EnvPlant(episode, deployment)
    robot = (CompliantEnvRobot if deployment.is_compliant else StiffEnvRobot)(plant, deployment)
    tree = deployment.urdf and Kinematics(deployment.urdf, deployment.joints)
    driver = driver_type(deployment, robot, tree or RecordedTree(), policy)

    def step() -> None:
        for name, key in fed.items() if plant.is_fresh else ():
            value = episode.observation[key] if key else episode.observation
            driver.sense(name, as_reading(value, plant.stamps_ns[key], deployment, name))
        if tree and plant.is_fresh:
            tree.move(robot.position)
        driver.step()
        robot.step()

    patience_ns = to_ns(ARMING_PATIENCE_S + deployment.parameters.sim.inference_delay_s)
    while (blockers := driver.start()) and robot.now_ns < START_NS + patience_ns:
        step()
    plant.release()
    # After a stop the environment runs on to its end, so that the cost is of a whole episode.
    while not episode.is_over:
        step()
    return episode.outcome(refusal(blockers) or stop_reason(driver), interventions(driver))
