"""Velocity and pose actions, and what an ensemble's disagreement comes to."""

import numpy as np
import pytest
from support.files import deployment
from support.planar import tool_m, write_urdf
from support.policy_side import close

from sim2real_bridge.contract.errors import FileError, PolicyError
from sim2real_bridge.policy.actions import action_map

BENT = np.array([0.3, 0.9])
TOOL = {"link": "tool", "frame": "base_link"}
STEP_RAD = 2.5 / 50


def actions(folder, action, joints="ab"):
    write_urdf(folder, joints)
    contract = {f"action.{key}": value for key, value in action.items()} | {"joints": list(joints)}
    wide = {"limits.all.min_position": -3.0, "limits.all.max_position": 3.0}
    return action_map(deployment(folder, contract, wide | {"robot.urdf": "arm.urdf"}))


def poses(folder, mode="absolute", horizon=1, joints="ab", **tool):
    action = {"quantity": "pose", "mode": mode, "horizon": horizon, "tools": [TOOL | tool]}
    return actions(folder, action, joints)


def follow(mapping, start, rows):
    path = [np.array(start, float)]
    for row in rows:
        path.append(mapping.targets(np.array([row], float), path[-1], path[-1])[0])
    return np.array(path)


def test_velocities_are_summed_from_the_last_target_and_a_gripper_stays_a_position(tmp_path):
    mapping = actions(tmp_path, {"quantity": "velocity", "horizon": 2, "grippers": ["b"]})
    raw, last = np.array([[1.0, 0.7], [2.0, 0.0]]), np.array([0.5, 0.1])
    targets = mapping.targets(raw, np.zeros(2), last)
    close(targets, [[0.5, 0.7], [0.52, 0.0], [0.56, 0.0]])
    close(mapping.raw(targets, np.zeros(2), last), raw)


def test_an_absolute_pose_is_reached_within_the_speed_limits(tmp_path):
    mapping = poses(tmp_path, unit="mm")
    path = follow(mapping, BENT, [[200, 700, 0]] * 40)
    close(tool_m(path[-1]), [0.2, 0.7], atol=1e-4)
    assert np.abs(np.diff(path, axis=0)).max() <= STEP_RAD
    assert mapping.warnings == []


@pytest.mark.parametrize("axes", ["frame", "tool"])
@pytest.mark.parametrize(("mode", "times"), [("incremental", 2), ("relative_to_observed", 1)])
def test_a_change_of_pose_is_in_the_axes_that_the_contract_names(tmp_path, axes, mode, times):
    mapping, raw = poses(tmp_path, mode, 2, delta_axes=axes), np.array([[0.004, 0.0, 0.0]] * 2)
    targets = mapping.targets(raw, BENT, BENT)
    heading = BENT.sum() * (axes == "tool")
    shift_m = times * 0.004 * np.array([np.cos(heading), np.sin(heading)])
    close(tool_m(targets[-1]) - tool_m(BENT), shift_m, atol=3e-5)
    close(mapping.raw(targets, BENT, BENT), raw, atol=1e-4)


@pytest.mark.parametrize(
    ("tool", "turn"),
    [
        ({"rotation": "rotation_vector"}, [0, 0, 1.0]),
        ({"rotation": "quaternion_xyzw"}, [0, 0, np.sin(0.5), np.cos(0.5)]),
        ({"rpy": [0, 0, 1.0]}, []),
    ],
)
def test_an_orientation_is_kept(tmp_path, tool, turn):
    path = follow(
        poses(tmp_path, joints="abc", **tool), [0.2, 0.8, 0.3], [[0.9, 0.8, 0, *turn]] * 60
    )
    close([*tool_m(path[-1]), path[-1].sum()], [0.9, 0.8, 1.0], atol=1e-3)


def test_a_pose_out_of_reach_stretches_the_arm_without_shaking_or_flipping_it(tmp_path):
    mapping = poses(tmp_path)
    outward = [[x_m, 0.0, 0.0] for x_m in np.linspace(0.8, 1.3, 100)]
    path = follow(mapping, [-0.6435, 1.287], outward + outward[-1:] * 50)
    close(tool_m(path[-1]), [1.0, 0.0], atol=1e-3)
    assert np.abs(np.diff(path, axis=0)).max() <= STEP_RAD
    assert np.ptp(path[-20:], axis=0).max() < 1e-3
    assert "0.30 m short of the policy's pose" in mapping.warnings[0]
    sideways = [[1.3 * np.cos(angle), 1.3 * np.sin(angle), 0] for angle in np.linspace(0, -1, 40)]
    way_back = follow(mapping, path[-1], sideways + sideways[::-1] + outward[:1] * 60)
    close(way_back[40, 0], -1, atol=0.1)
    close(way_back[-1], path[0], atol=1e-3)
    assert min(path[:, 1].min(), way_back[:, 1].min()) > 0.03


def test_an_arm_that_starts_stretched_can_bend(tmp_path):
    path = follow(poses(tmp_path), [0.0, 0.0], [[0.7, 0.2, 0.0]] * 80)
    close(tool_m(path[-1]), [0.7, 0.2], atol=1e-3)


def test_a_line_past_the_base_does_not_whip_the_arm_round(tmp_path):
    line = [[0.15, y_m, 0.0] for y_m in np.linspace(0.4, -0.4, 40)]
    path = follow(poses(tmp_path), [0.08, 2.26], line + line[-1:] * 80)
    assert np.abs(np.diff(path, axis=0)).max() <= STEP_RAD
    assert np.abs(path).max() <= 3
    close(tool_m(path[-1]), [0.15, -0.4], atol=1e-3)


def test_a_gripper_s_column_follows_its_tool(tmp_path):
    mapping = poses(tmp_path, joints="abc", link="c_link", gripper="c")
    start = np.append(BENT, 0.0)
    close(mapping.targets(np.array([[*tool_m(BENT), 0.0, 0.7]]), start, start), [[*BENT, 0.7]])


@pytest.mark.parametrize("quaternion", [[0, 0, 0, 0], [0, 0, np.nan, 1]])
def test_a_rotation_that_is_none_is_refused(tmp_path, quaternion):
    with pytest.raises(PolicyError):
        follow(poses(tmp_path, rotation="quaternion_xyzw"), BENT, [[0.5, 0.5, 0, *quaternion]])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"mode": "incremental"}, "delta_axes: missing"),
        ({"link": "a_link"}, "'b' moves no tool"),
        ({"link": "tol"}, "Did you mean 'tool'"),
    ],
)
def test_a_tool_that_does_not_fit_the_robot_is_named(tmp_path, options, words):
    with pytest.raises(FileError, match=words):
        poses(tmp_path, **options)


def test_an_ensemble_s_spread_in_metres_counts_tenfold(tmp_path):
    members = np.array([[[0.5, 0.5, 0.0]], [[0.54, 0.5, 0.0]]])
    close(poses(tmp_path).spread(members), [0.2, 0.2])
