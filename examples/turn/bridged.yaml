# The original gains on the same robots, through the whole bridge with its delay compensation.
#   sim2real ablate examples/turn/bridged.yaml
format: 1
run:
  env: turn.py:Turn
  env_arguments: {dt: 0.02}  # the relay's step; the policy stays at 10 Hz
  layout: {action: velocity, action_scale: 2.0944, joints: [heading], position: [0]}
  params_file: params.yaml
episodes: 20

target: {observation_noise: 0.0436, sensor_delay_s: 0.4, env.strength: 1.4}
candidates:
  compensated: {}
  uncompensated: {robot.prediction: none}
curves: {factors: [sensor_delay_s], reach: 2, points: 4, bisections: 1}
