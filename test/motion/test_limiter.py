import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_bridge.contract.limits import Limits
from sim2real_bridge.motion.limiter import Limiter, state_after
from sim2real_bridge.motion.setpoints import slew
from sim2real_bridge.motion.tracker import Tracker


@st.composite
def limiters(draw):
    velocity = 10 ** draw(st.floats(-1, 1))
    acceleration = velocity * 10 ** draw(st.floats(0, 2.5))
    jerk = acceleration * 10 ** draw(st.floats(0.3, 3))
    reach = draw(st.floats(0.01, 1)) * velocity
    limits = Limits(*np.array([[-reach], [reach], [velocity], [acceleration], [jerk]]))
    return Limiter(limits, 0, draw(st.sampled_from([0.01, 0.02, 0.05])))


def assert_within(points, limiter):
    points = np.array([*points, points[-1], points[-1]])
    assert np.all((limiter.lowest - 1e-12 <= points) & (points <= limiter.highest + 1e-12))
    for order, limit in enumerate((limiter.velocity, limiter.acceleration, limiter.jerk), start=1):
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


def plain_limiter(lowest=-1.0, highest=1.0, velocity=2.5, acceleration=15.0, jerk=500.0):
    limits = Limits(*np.array([[lowest], [highest], [velocity], [acceleration], [jerk]]))
    return Limiter(limits, 0, 0.02)


anything = st.floats() | st.floats(-3, 3)


@given(
    limiters(),
    st.lists(st.tuples(st.tuples(anything, anything, anything), st.integers(1, 30)), max_size=8),
)
def test_no_target_or_bound_takes_a_point_or_its_brake_past_a_limit(limiter, requests):
    history = [0.0] * 3
    for request, repeats in requests:
        for _ in range(repeats):
            points = limiter.step(state_after(*history, limiter.step_s), *request)
            assert_within(history + points, limiter)
            history = [*history[1:], points[0]]


def test_a_request_within_the_limits_passes_unchanged():
    limiter, history = plain_limiter(), [0.0] * 3
    wanted = 0.2 * (1 - np.cos(np.arange(200) * 0.1))
    for target in wanted:
        history.append(limiter.step(state_after(*history[-3:], 0.02), target)[0])
    np.testing.assert_allclose(history[3:], wanted, atol=1e-12)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("limiter", "state", "bound"),
    [
        (plain_limiter(jerk=100.0), (0.0, 0.0, 0.0), 0.999 * 100 * 0.02**3),
        (plain_limiter(), (0.0, 0.0, 10.0), 0.999 * 15 * 0.02**2),
        (plain_limiter(), (0.0, 2.49, 0.0), 0.999 * 2.5 * 0.02),
        (plain_limiter(), (0.9995, 0.0, 0.0), 1.0),
    ],
    ids=["jerk", "acceleration", "velocity", "position"],
)
def test_each_limit_passes_a_step_at_its_bound_and_holds_one_past_it(limiter, state, bound, sign):
    state = tuple(sign * value for value in state)
    assert sign * limiter.step(state, sign * (bound - 1e-12))[0] == pytest.approx(bound, abs=1e-11)
    assert sign * state[0] < sign * limiter.step(state, sign * (bound + 1e-6))[0] <= bound + 1e-15


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        ((0.0, 2.497, 0.0), (0.0, 2.498, 0.0)),
        ((0.0, 0.0, -14.98), (0.0, 0.0, -14.99)),
        ((0.0, 2.39, 14.0), (0.0, 2.42, 14.0)),
        ((0.88, 1.8, 0.0), (0.91, 1.8, 0.0)),
        ((-0.88, -1.8, 0.0), (-0.91, -1.8, 0.0)),
    ],
)
def test_limits_admit_only_a_state_whose_brake_keeps_them(inside, outside):
    assert plain_limiter().admits(inside)
    assert not plain_limiter().admits(outside)


@given(limiters(), st.floats(-1, 1), st.floats(5, 60))
def test_a_reachable_target_is_reached_without_overshoot(limiter, share, bandwidth_rad_s):
    tracker, target = Tracker(bandwidth_rad_s, limiter.step_s), share * limiter.highest
    (outlook,), history = tracker.outlooks(np.full((tracker.preview_steps, 1), target)), [0.0] * 3
    for _ in range(round(10 / limiter.step_s)):
        state = state_after(*history[-3:], limiter.step_s)
        history.append(limiter.step(state, *tracker.step(limiter, state, outlook, 1.0))[0])
        if np.abs(np.subtract(history[-5:], target)).max() < 1e-4:
            break
    assert np.abs(np.subtract(history[-5:], target)).max() < 1e-4
    assert np.abs(history).max() <= abs(target) + 0.0011
