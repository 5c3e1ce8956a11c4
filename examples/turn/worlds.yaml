# Gains that were tuned on a perfect robot, and gains that are tuned across three.
#   sim2real ablate examples/turn/worlds.yaml
#   sim2real tune examples/turn/worlds.yaml --report turn.html
format: 1
run:
  env: turn.py:Turn
  policy: turn.py:PD

# A noise level of 1 is one degree, and a tick is 0.1 s.
target: &third {observation_noise: 0.0436, sensor_delay_s: 0.4, env.strength: 1.4}
training:
  perfect: {}
  second: {observation_noise: 0.0175, sensor_delay_s: 0.3, env.strength: 0.8}
  third: *third
held_out:
  unseen: {observation_noise: 0.0262, sensor_delay_s: 0.4, env.strength: 0.7}
  beyond the range: {observation_noise: 0.0262, sensor_delay_s: 0.5, env.strength: 1.5}

candidates:
  original: {}
  gain identified: {policy.kp: 2.14, policy.kd: 0.357}  # both divided by the strength
gradients:
  policy.kp: [1.0, 2.0]
curves: {reach: 1.5}

tune:
  parameters:
    policy.kp: [0.3, 6.0]
    policy.kd: [0.0, 1.0]
  measure: cost
  trials: 100
