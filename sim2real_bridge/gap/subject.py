"""What a study tests: one policy with one set of settings, ready to run episodes."""

import random
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_bridge.checks.offline import sound_policy
from sim2real_bridge.contract import schema
from sim2real_bridge.contract.deployment import Deployment, load_deployment
from sim2real_bridge.contract.errors import BridgeError, FileError
from sim2real_bridge.contract.files import load_python, resolve
from sim2real_bridge.contract.parameter_file import with_absolute_paths
from sim2real_bridge.contract.policy import Contract
from sim2real_bridge.contract.runner_parameters import Runner
from sim2real_bridge.contract.schema import SettingError, require_known
from sim2real_bridge.contract.study import Run
from sim2real_bridge.contract.world import EnvWorld, World
from sim2real_bridge.contract.yaml_file import read_mapping
from sim2real_bridge.gap.identified_robot import simulated_model
from sim2real_bridge.policy.interface import detail
from sim2real_bridge.policy.loading import load_policy
from sim2real_bridge.policy.onnx import DTYPES, open_session
from sim2real_bridge.sim.drivers import BridgeDriver, RawDriver
from sim2real_bridge.sim.episode import Episode
from sim2real_bridge.sim.outcome import Outcome
from sim2real_bridge.sim.world import in_world
from sim2real_bridge.sim.world_ranges import Gaps, draw, make_world

Settings = Mapping[str, Any]


class Subject:
    """Settings are the robot's parameters, `policy` (another file), `policy.NAME` (a Python
    policy's attribute), `contract.KEY`, and `bridge: false` (actions are sent raw)."""

    def __init__(self, run: Run, file: Path, settings: Settings) -> None:
        self._run, self._file, rest = run, file, dict(settings)
        self._attributes, contract = _take(rest, "policy."), _take(rest, "contract.")
        self._location = rest.pop("policy", run.policy)
        bridged = rest.pop("bridge", True)
        self._driver = BridgeDriver if bridged else RawDriver
        self.deployment: Deployment | None = None
        self._target: Any = None  # the user's own policy object
        with self._errors():
            if not (isinstance(bridged, bool) and isinstance(self._location, str)):
                raise FileError(
                    file, "settings", "write a file for policy, and true or false for bridge."
                )
            for name in filter(lambda n: n.removeprefix("sim.") in World.model_fields, rest):
                problem = f"is a gap. Put {name.removeprefix('sim.')} under nominal or target."
                raise FileError(file, name, problem)
            if run.params_file:
                self._load_bridge(rest, contract)
            elif not (run.env and self._location):
                raise SettingError("", "say what runs: params_file, or env and policy.")
            else:
                for name in filter(lambda name: name.split(".")[0] != "policy", settings):
                    problem = "is for the bridge. Add run.params_file, or set only policy.NAME."
                    raise FileError(file, name, problem)
                self._load_bare()
            self._make_task = run.task and load_python(run.task, file, "run.task")
            self._make_env = _env_maker(run, file)

    @property
    def files(self) -> list[Path]:
        """All that the study names for it."""
        run, deployment = self._run, self.deployment
        code = [place for place in (run.env, run.task) if ".py:" in place]
        own = [_file_of(place, self._file.parent) for place in code]
        if deployment is None:
            return [*own, _file_of(self._location, self._file.parent)]
        parameters, folder = deployment.parameters, deployment.contract_file.parent
        robot = [parameters.robot.urdf, parameters.robot.mujoco_model, parameters.sim.model]
        robot.append(parameters.robot.identified)
        places = [
            deployment.origin,
            str(deployment.contract_file),
            *deployment.contract.models,
            *robot,
        ]
        return own + [_file_of(place, folder) for place in places if place]

    def run(self, gaps: Gaps, seed: int) -> Outcome:
        _seed_globals(seed)
        with self._errors():
            if self._run.env:
                return self._run_env(gaps, seed)
            return self._episode(gaps, seed).play()

    def require_fit(self, gaps: Gaps, key: str) -> None:
        """Raises what an episode in this world would raise at its start."""
        origin = f"{self._file}: {key}"
        with self._errors():
            if self._run.env:
                with closing(self._wrapped(gaps, origin)) as env:
                    env.reset(seed=0)
            else:
                self._episode(gaps, 0, origin)

    def model(self) -> Any:
        """The MuJoCo model that its episodes run on, if they do."""
        with self._errors():
            if self.deployment and not self._run.env:
                return simulated_model(self.deployment)
            with closing(self._wrapped({}, str(self._file))) as env:
                return env.layout.model

    def own_value(self, gap: str) -> Any:
        """In a world that does not mention it."""
        if gap.startswith("env."):
            with self._errors(), closing(self._wrapped({}, str(self._file))) as env:
                return env.layout.attribute(gap.removeprefix("env."))
        world = (
            self.deployment.parameters.sim if self.deployment and not self._run.env else EnvWorld()
        )
        group, _, inner = gap.partition(".")
        member, _, name = inner.rpartition(".")
        own = getattr(world, group).get(member) if inner else None
        return getattr(own if own and name in own.model_fields_set else world, name or gap)

    def setting(self, name: str) -> Any:
        """Its value now, or None if it has none."""
        group, _, rest = name.partition(".")
        if group == "policy":
            return getattr(self._target, rest, None)
        if self.deployment is None:
            return None
        root: Any = self.deployment.parameters
        path = name
        if group == "contract":
            root, path = self.deployment.contract, rest
        return reduce(
            lambda node, key: node.get(key) if isinstance(node, dict) else getattr(node, key, None),
            path.split("."),
            root,
        )

    def _episode(self, gaps: Gaps, seed: int, origin: str = "") -> Episode:
        assert self.deployment is not None
        world = make_world(draw(gaps, seed))
        for gap in sorted(world.model_fields_set - set(World.model_fields)):
            raise FileError(origin or self._file, gap, "is for a Gymnasium environment. Remove it.")
        deployment = replace(self.deployment, origin=origin or self.deployment.origin)
        task = self._make_task() if self._make_task else None
        return Episode(
            in_world(deployment, world, seed), self._run, self._driver, self._policy, task
        )

    def _wrapped(self, gaps: Gaps, origin: str) -> Any:
        from sim2real_bridge.sim.wrappers import RandomWorlds  # Gymnasium is slow to import

        # A new environment each time, so that nothing depends on what a worker ran before.
        return RandomWorlds(self._make_env(), gaps, self._run.layout, origin)

    def _run_env(self, gaps: Gaps, seed: int) -> Outcome:
        from sim2real_bridge.sim.env_episode import EnvEpisode
        from sim2real_bridge.sim.env_robot import run_through_bridge

        values = draw(gaps, seed)
        in_runner = (
            {"inference_delay_s": values.pop("inference_delay_s", 0.0)} if self.deployment else {}
        )
        with closing(self._wrapped(values, str(self._file))) as env:
            episode = EnvEpisode(env, self._run, seed)
            if self.deployment is None:
                return episode.play(self._fresh_policy(env.action_space))
            world = make_world(in_runner | {"jitter": values.get("jitter", 0.0)})
            deployment = in_world(self.deployment, world, seed)
            return run_through_bridge(episode, deployment, self._driver, self._policy)

    def _load_bridge(self, parameters: dict[str, Any], contract: dict[str, Any]) -> None:
        folder = self._file.parent
        deployment = load_deployment(
            self._location and resolve(self._location, folder),
            resolve(self._run.params_file, folder),
            with_absolute_paths(parameters, folder),
        )
        self._policy = sound_policy(deployment)
        if contract:  # the reference run holds for the contract as it is written
            self._policy.close()
            deployment = replace(deployment, contract=_changed_contract(deployment, contract))
            self._policy = load_policy(deployment)
        self.deployment, self._target = deployment, getattr(self._policy, "target", None)
        self._configure()

    def _load_bare(self) -> None:
        if self._location.endswith(".onnx"):
            try:
                self._session = open_session(resolve(self._location, self._file.parent), Runner())
            except SettingError as error:
                raise SettingError("policy", str(error)) from None
            if len(self._session.get_inputs()) != 1:
                raise SettingError("policy", "has several inputs. Call it from a file.py:name.")
            self._source = None
        else:
            self._source = load_python(self._location, self._file, "run.policy")
        self._target = self._source() if isinstance(self._source, type) else self._source
        self._configure()

    def _configure(self) -> None:
        known = [name for name in dir(self._target) if not name.startswith("_")]
        for name, value in self._attributes.items():
            try:
                require_known([name], known, "", "attribute of a Python policy called")
            except SettingError as error:
                raise FileError(self._file, f"policy.{name}", str(error)) from None
            setattr(self._target, name, value)

    def _fresh_policy(self, action_space: Any) -> Callable[[Any], Any]:
        if self._source is None:
            return lambda observation: _infer(self._session, observation, action_space)
        if hasattr(self._target, "reset"):
            self._target.reset()
        elif isinstance(self._source, type):
            self._target = self._source()
            self._configure()
        policy: Callable[[Any], Any] = getattr(self._target, "infer", self._target)
        return policy

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except SettingError as error:
            raise FileError(self._file, f"run.{error.key}".rstrip("."), str(error)) from None
        except BridgeError:
            raise
        except Exception as error:  # noqa: BLE001 (the user's environment, task or policy)
            raise FileError(self._file, "run", _crash(error)) from None


def _crash(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{frame.filename}, line {frame.lineno}"
    return f"{type(error).__name__} in {where}: {detail(error)}. Correct it there."


def _file_of(place: str, folder: Path) -> Path:
    return resolve(place.rpartition(":")[0] if ".py:" in place else place, folder)


def _take(settings: dict[str, Any], prefix: str) -> dict[str, Any]:
    names = [name for name in settings if name.startswith(prefix)]
    return {name.removeprefix(prefix): settings.pop(name) for name in names}


def _changed_contract(deployment: Deployment, changes: dict[str, Any]) -> Contract:
    values = read_mapping(deployment.contract_file)
    for name, value in changes.items():
        *parents, leaf = name.split(".")
        reduce(lambda group, key: group.setdefault(key, {}), parents, values)[leaf] = value
    return schema.validate(Contract, values, deployment.contract_file)


def _env_maker(run: Run, file: Path) -> Callable[[], Any]:
    if ".py:" in run.env:
        make = load_python(run.env, file, "run.env")
        return lambda: make(**run.env_arguments)

    def registered() -> Any:
        import gymnasium

        try:
            return gymnasium.make(run.env, disable_env_checker=True, **run.env_arguments)
        except (gymnasium.error.Error, ImportError) as error:
            raise SettingError(
                "env", f"{detail(error)}. Give a Gymnasium id, or file.py:name."
            ) from None

    return registered


def _infer(session: Any, observation: Any, action_space: Any) -> Any:
    """The first output is the action; for discrete actions it may be their scores."""
    node = session.get_inputs()[0]
    values = np.asarray(observation, DTYPES[node.type])
    batch = values[None] if len(node.shape) > values.ndim else values
    action = session.run(None, {node.name: batch})[0]
    if hasattr(action_space, "n") and not action_space.shape:
        return int(action.item() if action.size == 1 else action_space.start + action.argmax())
    return action.reshape(action_space.shape)


def _seed_globals(seed: int) -> None:
    """Users' code may draw from these."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
