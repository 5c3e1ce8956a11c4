"""A point robot crosses a 10 by 6 m hall, and must pass the pillar in its middle."""

import gymnasium
import numpy as np

SIZE_M = np.array([10.0, 6.0])
PILLAR_M, GOAL_M = np.array([5.0, 3.0]), np.array([9.0, 3.0])
START_LOW_M, START_HIGH_M = [0.75, 2.0], [1.25, 4.0]
CONTACT_M, ARRIVED_M, MAX_STEPS = 0.95, 0.3, 100


class Hall(gymnasium.Env):
    """v' = v + dt (gain a - drag v) + noise. The robot sees its position; the cost is its time."""

    dt = 0.25
    observation_space = gymnasium.spaces.Box(-20.0, 20.0, (2,), np.float64)
    action_space = gymnasium.spaces.Box(-1.0, 1.0, (2,), np.float64)

    def __init__(self):
        self.gain, self.drag, self.process_noise = 3.0, 3.0, 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(START_LOW_M, START_HIGH_M)
        self.velocity, self._steps = np.zeros(2), 0
        return self.position.copy(), {}

    def step(self, action):
        self.velocity = self.velocity + self.dt * (self.gain * action - self.drag * self.velocity)
        self.velocity += self.process_noise * self.np_random.standard_normal(2)
        self.position = np.clip(self.position + self.dt * self.velocity, 0, SIZE_M)
        self._steps += 1
        clearance_m = float(np.hypot(*(self.position - PILLAR_M))) - CONTACT_M
        arrived, hit = bool(np.hypot(*(self.position - GOAL_M)) < ARRIVED_M), clearance_m < 0
        reason = "It touched the pillar." if hit else "Time ran out."
        info = {"is_success": arrived, "margin_m": clearance_m, "reason": reason}
        cost_s = self.dt * (1 + hit * (MAX_STEPS - self._steps))  # a crash saves no time
        return self.position.copy(), -cost_s, arrived or hit, self._steps >= MAX_STEPS, info


class Skirt:
    """Heads for the goal at full command. Within `berth_m` of the pillar, it goes round."""

    berth_m = 1.25  # the tightest, to the centimetre, that is perfect in the nominal world

    def infer(self, position):
        ahead, outward = _unit(GOAL_M - position), _unit(position - PILLAR_M)
        if np.hypot(*(position - PILLAR_M)) < self.berth_m and ahead @ outward < 0:
            return _unit(ahead - (ahead @ outward) * outward)
        return ahead


def _unit(vector):
    return vector / max(np.hypot(*vector), 1e-9)
