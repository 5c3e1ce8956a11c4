"""Zones, tool speed and self-collision, judged with kinematics that are written out by hand."""

import random
import re

import numpy as np
import pytest
from support.planar import BAR, LINK_M, PlanarRig, origins_m, tool_m, write_urdf
from support.rig import MS

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.safety.events import Stage

PATIENT = {"guards.max_consecutive_interventions": 10_000}
BOX = {"links": ["tool"], "frame": "base_link", "x": [-2.0, 2.0], "z": [-1.0, 1.0]}
ROOM = {"zones.room": BOX | {"keep": "inside", "y": [-0.5, 0.5]}}
WIDE = {"limits.all.min_position": -3.0, "limits.all.max_position": 3.0}
THREE = {"joints": ["a", "b", "c"]}
BARS = dict.fromkeys(["a_link", "b_link", "c_link"], BAR)
FOLDED = [0.0, 2.2, 2.6]  # the third link crosses the first


def thrash(rig, seed, reach):
    """Sudden goals, and a relay that often dies for a moment and leaves its brake to run."""
    dice = random.Random(seed)
    assert rig.arm()
    for _ in range(10):
        rig.run(dice.uniform(0.2, 0.9), [dice.uniform(*ends) for ends in reach])
        for _ in range(dice.choice([0, 12])):
            rig.now_ns += 20 * MS
            rig.path.append(rig.position)
    return np.array(rig.path)


def gap_m(position):
    """From the outline of the third bar to the first."""
    start, end = origins_m(position - np.array([position[0], 0, 0]))[2:]
    side = 0.01 * (end - start)[::-1] * [-1, 1] / LINK_M
    x, y = np.linspace([start + side, start - side], [end + side, end - side], 500).reshape(-1, 2).T
    return np.hypot(x - np.clip(x, 0, LINK_M), y - np.clip(y, -0.01, 0.01)).min()


@pytest.mark.parametrize("seed", range(3))
def test_a_link_stays_inside_its_box_also_while_braking(tmp_path, seed):
    rig = PlanarRig(tmp_path, ROOM | PATIENT | {"zones.room.radius_m": 0.1})
    farthest_m = max(abs(tool_m(row)[1]) for row in thrash(rig, seed, [(-1, 1)] * 2))
    assert 0.37 < farthest_m < 0.4


@pytest.mark.parametrize(("y_m", "cause"), [(0.494, None), (0.496, "workspace")])
def test_a_target_at_a_zone_s_margin_is_reached_and_one_past_it_is_not(tmp_path, y_m, cause):
    rig, angle = PlanarRig(tmp_path, ROOM), np.arcsin(y_m)
    assert rig.arm()
    for target in np.linspace(0, angle, 60):
        rig.run(0.02, [target, 0.0])
    rig.run(2.0, [angle, 0.0])
    assert rig.cause == cause
    assert 0.49 < tool_m(rig.position)[1] <= 0.495


def test_a_robot_within_the_margin_may_leave_and_one_in_the_zone_is_not_armed(tmp_path):
    rig = PlanarRig(tmp_path, ROOM, start=[np.arcsin(0.498), 0.0])
    assert rig.arm()
    rig.run(1.5, [0.0, 0.0])
    np.testing.assert_allclose(rig.position, 0, atol=1e-3)
    refusal = PlanarRig(tmp_path, ROOM, start=[np.arcsin(0.501), 0.0]).refusal
    assert "It starts where it may not be: 'tool' must stay inside the zone 'room'" in refusal


def test_the_way_to_the_start_pose_may_not_cross_a_zone(tmp_path):
    wall = {"zones.wall": BOX | {"keep": "outside", "y": [0.3, 0.301]}}
    rig = PlanarRig(tmp_path, wall, {"default_position": [0.9, 0.0]})
    assert not rig.arm(Stage.START_POSE)
    assert "The way to the start pose is blocked" in rig.relay.blockers[0]


def test_a_tool_is_slowed_to_its_limit_and_still_arrives(tmp_path):
    rig = PlanarRig(tmp_path, {"tools.tool.max_speed_m_s": 0.5} | PATIENT)

    def top_speed_m_s(rows):
        return np.linalg.norm(np.diff([tool_m(row) for row in rows], axis=0), axis=1).max() / 0.02

    assert 0.42 < top_speed_m_s(thrash(rig, 0, [(-1, 1)] * 2)) <= 0.5
    rig.tune({"tools.tool.max_speed_m_s": 0.25})
    rig.run(9.0, [0.3, 0.3])
    assert top_speed_m_s(rig.path[-400:]) <= 0.25
    np.testing.assert_allclose(rig.position, 0.3, atol=1e-3)


@pytest.mark.parametrize(("speed", "cause"), [(0.48, None), (0.5, "workspace")])
def test_a_compliant_tool_is_stopped_before_its_limit(tmp_path, speed, cause):
    rig = PlanarRig(tmp_path, {"tools.tool.max_speed_m_s": 0.5}, output="compliant")
    rig.reports_velocity = True
    assert rig.arm()
    for step in range(20):
        rig.run(0.02, [0.02 * speed * step, 0.0])
    assert rig.cause == cause


def test_zones_on_compliant_joints_need_velocities(tmp_path):
    rig = PlanarRig(tmp_path, ROOM, output="compliant")
    assert rig.arm()
    rig.reports_velocity = np.nan
    rig.run(0.02)
    assert (rig.cause, "need the joints' velocities" in rig.reason) == ("joint_states", True)


def three_bars(folder, parameters=None, contract=None, shapes=BARS, **options):
    write_urdf(folder, "abc", shapes)
    return PlanarRig(folder, WIDE | (parameters or {}), THREE | (contract or {}), **options)


@pytest.mark.parametrize("seed", range(3))
def test_links_stay_apart_also_while_braking(tmp_path, seed):
    rig = three_bars(tmp_path, PATIENT, start=[0.0, 1.8, 1.5])
    path = thrash(rig, seed, [(0, 0), (1.8, 2.9), (1.5, 2.9)])
    assert 0.0099 < min(map(gap_m, path)) < 0.02


def test_a_policy_that_insists_on_a_collision_is_stopped_and_can_come_away_again(tmp_path):
    rig = three_bars(tmp_path, start=[0.0, 2.2, 1.0])
    assert rig.arm()
    rig.run(2.5, FOLDED)
    assert (rig.cause, "'a_link' must stay clear of 'c_link'" in rig.reason) == ("workspace", True)
    assert rig.arm()
    rig.run(1.5, [0.0, 2.2, 1.0])
    np.testing.assert_allclose(rig.position, [0.0, 2.2, 1.0], atol=1e-3)


def test_links_within_the_margin_may_part_and_links_that_overlap_are_not_armed(tmp_path):
    near = next(p for c in np.arange(1, 3, 0.001) if gap_m(p := [0.0, 2.2, c]) < 0.005)
    rig = three_bars(tmp_path, start=near)
    assert rig.arm()
    rig.run(1.5, [0.0, 2.2, 1.0])
    np.testing.assert_allclose(rig.position, [0.0, 2.2, 1.0], atol=1e-3)
    assert "must stay clear of" in three_bars(tmp_path, start=FOLDED).refusal


@pytest.mark.parametrize(
    ("parameters", "contract"),
    [
        ({"self_collision.ignore": ["c_link  a_link"]}, {}),
        ({"self_collision.enabled": False}, {}),
        ({}, {"default_position": FOLDED}),
    ],
)
def test_pairs_that_may_touch(tmp_path, parameters, contract):
    assert three_bars(tmp_path, parameters, contract, start=FOLDED).arm()


def test_a_mesh_counts_and_one_that_cannot_be_read_is_reported(tmp_path):
    corners = [(x, y, z) for x in (0, 500) for y in (-10, 10) for z in (-10, 10)]
    faces = ["1 2 4", "1 4 3", "5 8 6", "5 7 8", "1 6 2", "1 5 6", "3 4 8", "3 8 7"]
    lines = [f"v {x} {y} {z}" for x, y, z in corners] + [f"f {face}" for face in faces]
    (tmp_path / "the bar.obj").write_text("\n".join(lines))
    mesh = '<geometry><mesh filename="{}" scale="0.001 0.001 0.001"/></geometry>'
    shapes = BARS | {"c_link": mesh.format("the%20bar.obj"), "b_link": mesh.format("b.dae")}
    rig = three_bars(tmp_path, shapes=shapes, start=FOLDED)
    assert "'a_link' must stay clear of 'c_link'" in rig.refusal
    assert "Self-collision is not checked for b_link" in rig.warning


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"self_collision.ignore": ["a_link c_lnk"]}, "Did you mean 'c_link'"),
        ({"self_collision.ignore": ["a_link"]}, "Write two of the URDF's links"),
        (ROOM | {"zones.room.links": ["tol"]}, "zones.room: "),
        (ROOM | {"zones.room.y": [0.5, 0.5]}, "zones.room.y: "),
        ({"tools.hand.max_speed_m_s": 1.0}, "tools.hand: "),
    ],
)
def test_a_mistake_is_named(tmp_path, parameters, words):
    with pytest.raises(FileError, match=re.escape(words)):
        three_bars(tmp_path, parameters)
