"""Turns each kind of term into a function of the moment, before clipping and scaling."""

from collections.abc import Callable
from functools import lru_cache, singledispatch
from typing import Any

import numpy as np

from sim2real_bridge.contract import base_term, camera_terms, terms
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError, SensorError
from sim2real_bridge.contract.files import load_python
from sim2real_bridge.contract.quantities import Array, to_s, wrap
from sim2real_bridge.contract.units import IN_SI
from sim2real_bridge.frames.rotations import encode
from sim2real_bridge.observation.moment import Moment

Reader = Callable[[Moment], Any]
DOWN = np.array([0.0, 0.0, -1.0])


@singledispatch
def reader(term: base_term.BaseTerm, deployment: Deployment) -> Reader:
    raise TypeError(f"No rule for {type(term).__name__}")


@reader.register
def _joint_position(term: terms.JointPosition, deployment: Deployment) -> Reader:
    contract, columns = deployment.contract, deployment.contract.columns(term)
    gains, zeros = (values[columns] for values in contract.unit_gains_and_zeros())
    fixed = (
        contract.default_pose(observed=True)[columns] if term.relative_to == "default" else zeros
    )
    wrapped = contract.wrapped_joints()[columns]

    def read(moment: Moment) -> Array:
        origin = moment.memory.last_target[columns] if term.relative_to == "last_target" else fixed
        return np.asarray(wrap(moment.joints.position[columns] - origin, wrapped) / gains)

    return read


@reader.register
def _joint_velocity(term: terms.JointVelocity, deployment: Deployment) -> Reader:
    columns = deployment.contract.columns(term)
    gains = deployment.contract.unit_gains_and_zeros()[0][columns]
    return lambda m: m.sensors.joints.require(m.joints.velocity, "velocity", columns) / gains


@reader.register
def _joint_effort(term: terms.JointEffort, deployment: Deployment) -> Reader:
    columns = deployment.contract.columns(term)
    return lambda m: m.sensors.joints.require(m.joints.effort, "effort", columns)


@reader.register
def _last_action(term: terms.LastAction, deployment: Deployment) -> Reader:
    if term.stage == "clipped" and (clip := deployment.contract.action.clip):
        return lambda m: np.clip(m.memory.last_action, clip[0], clip[1])
    return lambda m: m.memory.last_action


@reader.register
def _last_target(term: terms.LastTarget, deployment: Deployment) -> Reader:
    contract, count = deployment.contract, len(deployment.joints)
    gains, zeros = (values[:count] for values in contract.unit_gains_and_zeros())
    wrapped, kept = (
        contract.wrapped_joints()[:count],
        "last_sent" if term.stage == "sent" else "last_target",
    )
    return lambda m: wrap(getattr(m.memory, kept) - zeros, wrapped) / gains


@reader.register
def _prefix(term: terms.Prefix, _: Deployment) -> Reader:
    return lambda m: m.memory.prefix(term.rows).ravel()


@reader.register
def _delay(term: terms.Delay, _: Deployment) -> Reader:
    return lambda m: np.array([float(m.memory.late_rows)])


@reader.register
def _angular_velocity(term: terms.AngularVelocity, _: Deployment) -> Reader:
    return lambda m: m.vector(term.source, "angular", term.frame) / IN_SI[term.unit]


@reader.register
def _linear_acceleration(term: terms.LinearAcceleration, _: Deployment) -> Reader:
    return lambda m: m.vector(term.source, "acceleration", term.frame) / IN_SI[term.unit]


@reader.register
def _linear_velocity(term: terms.LinearVelocity, deployment: Deployment) -> Reader:
    if term.at and deployment.contract.sources[term.source].type != "odometry":
        problem = "only odometry says whose velocity it is. Remove it, or use odometry."
        raise FileError(deployment.contract_file, "linear_velocity.at", problem)

    return lambda m: m.velocity(term.source, term.frame, term.at) / IN_SI[term.unit]


@reader.register
def _projected_gravity(term: terms.ProjectedGravity, _: Deployment) -> Reader:
    return lambda m: DOWN @ m.attitude(term.source, term.frame).as_matrix()


@reader.register
def _orientation(term: terms.Orientation, _: Deployment) -> Reader:
    return lambda m: encode(m.attitude(term.source, term.frame), term.rotation, term.positive_w)


@reader.register
def _point(term: terms.Point, _: Deployment) -> Reader:
    def read(moment: Moment) -> Array:
        if term.link:
            return moment.lookup(term.frame, term.link).translation_m
        return moment.transform(term.source, term.frame).apply(moment.part(term.source, "position"))

    return lambda m: read(m) / IN_SI[term.unit]


@reader.register
def _pose(term: terms.Pose, _: Deployment) -> Reader:
    def read(m: Moment) -> Array:
        pose = m.lookup(term.frame, term.link) if term.link else m.pose(term.source, term.frame)
        rotation = encode(pose.rotation, term.rotation, term.positive_w)
        return np.append(pose.translation_m / IN_SI[term.unit], rotation)

    return read


@reader.register
def _wrench(term: terms.Wrench, _: Deployment) -> Reader:
    def read(moment: Moment) -> Array:
        force, torque = (moment.vector(term.source, p, term.frame) for p in ("force", "torque"))
        lever_m = moment.transform(term.source, term.frame).translation_m
        return np.append(force, torque + np.cross(lever_m, force))

    return read


@reader.register
def _twist(term: terms.Twist, _: Deployment) -> Reader:
    chosen = [3 * name.startswith("angular") + "xyz".index(name[-1]) for name in term.components]

    def read(moment: Moment) -> Array:
        convert = term.frame and moment.read(term.source).frame
        parts = [
            moment.vector(term.source, p, term.frame) if convert else moment.part(term.source, p)
            for p in ("linear", "angular")
        ]
        return np.asarray(np.concatenate(parts)[chosen])

    return read


@reader.register
def _values(term: terms.Values, deployment: Deployment) -> Reader:
    def read(moment: Moment) -> Array:
        if len(values := moment.part(term.source, "values")) != term.size:
            topic = deployment.topic(term.source)
            raise SensorError(f"'{topic}' has {len(values)} values. Publish {term.size}.")
        return values

    return read


@reader.register
def _text(term: terms.Text, _: Deployment) -> Reader:
    return lambda m: np.array([m.read(term.source).payload])


@reader.register
def _phase(term: terms.Phase, deployment: Deployment) -> Reader:
    def read(moment: Moment) -> Array:
        turns = moment.memory.tick / deployment.contract.rate_hz / term.period_s
        angles = 2 * np.pi * (turns + np.array(term.shifts))
        return np.concatenate([getattr(np, function)(angles) for function in term.functions])

    return read


@reader.register
def _age(term: terms.Age, _: Deployment) -> Reader:
    def read(moment: Moment) -> Array:
        stamp_ns = moment.read(term.source).stamp_ns if term.source else moment.oldest_ns()
        return np.array([to_s(moment.now_ns - stamp_ns)])

    return read


@reader.register
def _picture(term: camera_terms.PictureTerm, deployment: Deployment) -> Reader:
    from sim2real_bridge.observation import image_terms  # OpenCV is slow to import

    convert: Any = image_terms.depth if isinstance(term, camera_terms.Depth) else image_terms.colour
    converted = lru_cache(maxsize=1)(lambda picture: convert(term, picture))

    def read(moment: Moment) -> Any:
        while True:  # until a frame is usable, or `read` finds none that is recent
            reading = moment.read(term.source)
            try:
                return converted(reading.payload)
            except SensorError as error:
                moment.sensors.sources[term.source].drop(error, reading)

    return read


@reader.register
def _points(term: camera_terms.Points, deployment: Deployment) -> Reader:
    low, high = np.array([term.box_min, term.box_max], np.float32)[:, :, None]

    def read(moment: Moment) -> Array:
        transform = moment.transform(term.source, term.frame)
        points = (
            transform.rotation.as_matrix().astype(np.float32)
            @ moment.read(term.source).payload.points_m
        )
        points += transform.translation_m[:, None]
        if not len(inside := np.flatnonzero(((points >= low) & (points <= high)).all(axis=0))):
            topic = deployment.topic(term.source)
            raise SensorError(
                f"'{topic}' has no point in the term's box. Check its frame and unit."
            )
        chosen = inside[np.arange(term.count) * len(inside) // term.count]
        return np.asarray(points[:, chosen].T / IN_SI[term.unit])

    return read


@reader.register
def _python(term: terms.Python, deployment: Deployment) -> Reader:
    function = load_python(term.function, deployment.contract_file, "python.function")

    def read(moment: Moment) -> Array:
        try:
            values = np.asarray(function(moment), dtype=float).ravel()
        except SensorError:
            raise
        except Exception as error:  # noqa: BLE001 (the user's code)
            raise SensorError(f"{term.function} raised {error!r}. Correct it.") from None
        if len(values) != term.size or not np.isfinite(values).all():
            raise SensorError(
                f"{term.function} returned {values}. Return {term.size} finite numbers."
            )
        return values

    return read
