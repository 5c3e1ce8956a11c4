import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_bridge.contract.limits import Limits
from sim2real_bridge.motion.limiter import Limiter, State, slew
from sim2real_bridge.motion.tracker import Tracker


@st.composite
def limiters(draw):
    velocity = 10 ** draw(st.floats(-1, 1))
    acceleration = velocity * 10 ** draw(st.floats(0, 2.5))
    jerk = acceleration * 10 ** draw(st.floats(0.3, 3))
    reach = draw(st.floats(0.01, 1)) * velocity
    limits = Limits(*np.array([[-reach], [reach], [velocity], [acceleration], [jerk]]))
    return Limiter(limits, draw(st.sampled_from([0.01, 0.02, 0.05])))


def assert_within(points, limiter):
    points, limits = np.concatenate([points, points[-1:], points[-1:]]), limiter.limits
    assert np.all((limits.min_position - 1e-12 <= points) & (points <= limits.max_position + 1e-12))
    for order, limit in enumerate((limits.velocity, limits.acceleration, limits.jerk), start=1):
        assert np.abs(np.diff(points, order, axis=0)).max() <= limit * limiter.step_s**order


def test_slew_sends_what_the_speed_allows_and_the_rest_on_the_next_step():
    target, speed = np.array([0.900]), np.array([2.5])
    first, flagged = slew(np.array([0.820]), target, speed, 0.02)
    assert (first[0], flagged[0]) == (pytest.approx(0.870), True)
    second, flagged = slew(first, target, speed, 0.02)
    assert (second[0], flagged[0]) == (pytest.approx(0.900), False)


@pytest.mark.parametrize("target", [np.nan, np.inf, -np.inf])
def test_slew_holds_position_on_a_non_finite_target(target):
    command, flagged = slew(np.array([0.5]), np.array([target]), np.array([2.5]), 0.02)
    assert (command[0], flagged[0]) == (0.5, True)


@given(
    limiters(), st.lists(st.tuples(st.floats() | st.floats(-3, 3), st.integers(1, 30)), max_size=8)
)
def test_no_target_takes_a_point_or_its_brake_past_a_limit(limiter, requests):
    history = np.zeros((3, 1))
    for target, repeats in requests:
        for _ in range(repeats):
            points = limiter.step(State.after(history, limiter.step_s), np.array([target]))
            assert_within(np.concatenate([history, points]), limiter)
            history = np.concatenate([history[1:], points[:1]])


def test_a_request_within_the_limits_passes_unchanged():
    limiter = Limiter(Limits(*np.array([[-1.0], [1.0], [2.5], [15.0], [500.0]])), 0.02)
    wanted = 0.2 * (1 - np.cos(np.arange(200) * 0.1))[:, None]
    history = np.zeros((3, 1))
    for target in wanted:
        points = limiter.step(State.after(history, 0.02), target)
        history = np.concatenate([history, points[:1]])
    np.testing.assert_allclose(history[3:], wanted, atol=1e-12)


@given(limiters(), st.floats(-1, 1), st.floats(5, 60))
def test_a_reachable_target_is_reached_without_overshoot(limiter, share, bandwidth_rad_s):
    tracker = Tracker(limiter, bandwidth_rad_s, np.ones(1))
    target = share * limiter.limits.max_position
    plan, history = np.tile(target, (tracker.preview_steps, 1)), np.zeros((3, 1))
    for _ in range(round(10 / limiter.step_s)):
        state = State.after(history, limiter.step_s)
        history = np.concatenate([history, limiter.step(state, *tracker.step(state, plan))[:1]])
        if np.abs(history[-5:] - target).max() < 1e-4:
            break
    assert np.abs(history[-5:] - target).max() < 1e-4
    assert np.abs(history).max() <= abs(target) + 0.0011
