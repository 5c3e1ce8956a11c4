"""Putting a deployment into a world.

A world's gaps are the parameters `sim.*`, so whatever simulates a deployment honours them:

    Simulation(in_world(deployment, World(mass_ratio=1.2, backlash_rad=0.01), seed=3)).run()
"""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum, auto

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.parameter_file import flatten, parse_parameters
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.contract.world import World

__all__ = [
    "PERFECT",
    "Stream",
    "World",
    "active_gaps",
    "in_world",
    "per_joint",
    "stream",
]

PERFECT = World()


class Stream(IntEnum):
    """Each has its own random numbers, so that changing one gap leaves the others' draws alone."""

    SENSOR_DELAY = 100
    COMMAND_DELAY = auto()
    SENSOR_LOSS = auto()
    COMMAND_LOSS = auto()
    JOINT_NOISE = auto()
    BASE_NOISE = auto()
    PUSHES = auto()
    RANGES = auto()
    START = auto()
    COMMANDS = auto()
    TASK = auto()
    OBSERVATION_NOISE = auto()


def stream(seed: int, purpose: Stream, *more: int) -> np.random.Generator:
    return np.random.default_rng([seed, purpose, *more])


def in_world(deployment: Deployment, world: World, seed: int | None = None) -> Deployment:
    """The gaps that `world` sets replace those of the deployment's `sim`; the others stay."""
    values = dict(flatten({"sim": deployment.parameters.sim.model_dump(exclude_unset=True)}))
    values |= flatten({"sim": world.model_dump(exclude_unset=True)})
    values |= {} if seed is None else {"sim.seed": seed}
    sim = parse_parameters(values, deployment.origin).sim
    return replace(deployment, parameters=deployment.parameters.model_copy(update={"sim": sim}))


def per_joint(world: World, gap: str, joints: Sequence[str]) -> Array:
    """A joint's own value goes before that of all."""
    own = (world.joints.get(joint) for joint in joints)
    return np.array([getattr(j if j and gap in j.model_fields_set else world, gap) for j in own])


def active_gaps(world: World) -> list[str]:
    """Those that are not perfect, for all or for one joint or body."""
    sections = [world, *world.joints.values(), *world.bodies.values()]
    found = (
        name
        for section in sections
        for name in sorted(section.model_fields_set - {"joints", "bodies", "env"})
        if getattr(section, name) != type(section).model_fields[name].default
    )
    return list(dict.fromkeys(found))
