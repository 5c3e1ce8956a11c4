"""Reads a contract's reference vectors as the readings that a robot would have sent."""

import zipfile
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError, suggest
from sim2real_bridge.contract.files import resolve
from sim2real_bridge.contract.reference import Reference
from sim2real_bridge.observation.clouds import Cloud
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.observation.readings import Reading

MAX_BYTES = 500_000_000
MAX_TICKS = 10_000
PART_SIZES = {"quaternion_wxyz": 4, "quaternion_xyzw": 4}


class Recording:
    def __init__(self, deployment: Deployment, spec: Reference) -> None:
        self._deployment, self._spec = deployment, spec
        self.file = resolve(spec.file, deployment.contract_file.parent)
        try:
            with zipfile.ZipFile(self.file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise ValueError(f"it unpacks to over {MAX_BYTES:,} bytes")
            with np.load(self.file, allow_pickle=False) as arrays:
                self._arrays = dict(arrays)
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            raise self._error(
                "file", f"{self.file} cannot be read ({error}). Save it with numpy.savez."
            ) from None
        self.joints = [str(name) for name in np.ravel(self._array("joint_names", spec.joint_names))]
        if missing := [j for j in deployment.contract.observed_joints if j not in self.joints]:
            raise self._error(
                "joint_names", f"lacks '{missing[0]}'. {suggest(missing[0], self.joints)}"
            )
        self.ticks = len(np.atleast_1d(self._array("joint_position", spec.joint_position)))
        if not 1 <= self.ticks <= MAX_TICKS:
            raise self._error(
                "joint_position", f"has {self.ticks} rows. Record 1 to {MAX_TICKS:,}."
            )

    @cached_property
    def actions(self) -> NDArray[Any]:
        """(ticks, horizon, columns)"""
        contract = self._deployment.contract
        shape = (contract.action.horizon, len(contract.action_labels))
        return self.rows("action", self._spec.action, shape[0] * shape[1]).reshape(-1, *shape)

    def rows(self, key: str, columns: str, size: int | None = None) -> NDArray[Any]:
        """One row for each tick, flattened if `size` is given."""
        array = np.atleast_1d(self._array(key, columns))
        wrong_size = size and (array.size != self.ticks * size or array.dtype.kind not in "fiub")
        if len(array) != self.ticks or wrong_size:
            wanted = f"{self.ticks} rows" + (f" of {size} numbers" if size else "")
            raise self._error(key, f"'{columns}' has the shape {array.shape}. It needs {wanted}.")
        return array.reshape(self.ticks, size).astype(float) if size else array

    def joint_readings(self, stamps_ns: list[int]) -> list[JointReading]:
        arrays = [
            self.rows(key, columns, len(self.joints)) if columns else np.zeros((self.ticks, 0))
            for key in ("joint_position", "joint_velocity", "joint_effort")
            for columns in [getattr(self._spec, key)]
        ]
        return [
            JointReading(ns, self.joints, *rows)
            for ns, *rows in zip(stamps_ns, *arrays, strict=True)
        ]

    def readings(self, name: str, stamps_ns: list[int]) -> list[Reading]:
        recorded, kind = self._spec.sources[name], self._deployment.contract.sources[name].type
        given = {
            part: self.rows(
                f"sources.{name}.{part}",
                columns,
                None if part == "values" else PART_SIZES.get(part, 3),
            )
            for part, columns in recorded
            if columns and part != "frame"
        }
        if "quaternion_wxyz" in given:
            given["quaternion_xyzw"] = np.roll(given.pop("quaternion_wxyz"), -1, axis=1)
        if "quaternion_xyzw" in given:
            given["orientation"] = given.pop("quaternion_xyzw")
        if (planar := given.pop("planar", None)) is not None:
            given["linear"], given["angular"] = planar * [1, 1, 0], planar * [0, 0, 1]
        payloads = given.pop("values", None) if kind != "array" else None
        return [
            Reading(
                stamp_ns,
                recorded.frame,
                {part: np.ravel(rows[tick]) for part, rows in given.items()},
                None if payloads is None else self._payload(name, kind, payloads[tick]),
                recorded.frame if kind == "odometry" else "",
            )
            for tick, stamp_ns in enumerate(stamps_ns)
        ]

    def _payload(self, name: str, kind: str, row: NDArray[Any]) -> Any:
        if kind == "text":
            return str(row)
        if kind == "point_cloud" and row.shape[1:] == (3,):
            return Cloud(list(row.T), row)
        if kind == "image" and row.ndim in (2, 3):
            from sim2real_bridge.observation.pictures import Picture  # OpenCV is slow to import

            return Picture.from_array(row)
        raise self._error(
            f"sources.{name}.values", f"rows of the shape {row.shape} are no {kind}. Correct it."
        )

    def _array(self, key: str, columns: str) -> NDArray[Any]:
        name, _, span = columns.rstrip("]").partition("[")
        if name not in self._arrays:
            raise self._error(
                key, f"{self.file.name} has no '{name}'. {suggest(name, self._arrays)}"
            )
        array: NDArray[Any] = self._arrays[name]
        return array[..., slice(*map(int, span.split(":")))] if span and array.ndim else array

    def _error(self, key: str, problem: str) -> FileError:
        return FileError(self._deployment.contract_file, f"reference.{key}", problem)
