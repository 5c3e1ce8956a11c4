# A chunking policy that moves the demo arm's tool to a point seen by a camera. train.py makes it.
format: 1
model: policy.onnx
rate_hz: 50
joints: [demo_base, demo_shoulder, demo_elbow, demo_forearm, demo_wrist, demo_flange]
default_position: [0, -1.3, 1.8, 0, 1.07, 0]

sources:
  target:
    type: point
    axes: optical
    mount: {parent: base_link, rpy: [0, 0.7, -0.4]}

inputs:
  observation:
    normalization: {method: mean_std, epsilon: 0}
    terms:
      - {term: joint_position}
      - {term: joint_velocity}
      - {term: point, source: target, frame: base_link}
    statistics:
      mean: [-0.002, -1.0, 1.647, 0.0, 0.923, -0.001, 0.003, 0.0, 0.003, -0.001, -0.001, 0.001, 0.385, -0.001, 0.18]
      std: [0.404, 0.227, 0.3, 0.083, 0.254, 0.404, 0.729, 0.541, 0.626, 0.361, 0.569, 0.728, 0.078, 0.19, 0.087]

action:
  output: actions
  horizon: 8
  mode: relative_to_observed
  scale: 0.1

reference:
  file: reference.npz
  time: time
  joint_velocity: joint_vel
  sources:
    target: {frame: base_link, position: point}
  inputs: {observation: obs}
  target: target
