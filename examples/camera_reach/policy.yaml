# A chunking policy that moves the demo arm's tool to a ball in a camera image. train.py makes it.
format: 1
model: policy.onnx
rate_hz: 25
joints: [demo_base, demo_shoulder, demo_elbow, demo_forearm, demo_wrist, demo_flange]
default_position: [0, -1.3, 1.8, 0, 1.07, 0]

sources:
  camera:
    type: image
    rate_hz: 30
    axes: optical
    mount: {parent: base_link, xyz: [-0.2, 0.3, 0.8], rpy: [0, 0.7, -0.4], tolerance_rad: 0.02, tolerance_m: 0.01}
    intrinsics: {width: 320, height: 240, fx: 260, fy: 260, cx: 159.5, cy: 119.5, tolerance: 0.02}

action:
  output: actions
  horizon: 12
  mode: relative_to_observed
  scale: 0.2

reference:
  file: reference.npz
  time: time
  joint_velocity: joint_vel
  sources:
    camera: {values: image}
  inputs: {state: state}
  target: target

inputs:
  state:
    normalization: {method: mean_std, epsilon: 0}
    terms:
      - {term: joint_position}
      - {term: joint_velocity}
    statistics:
      mean: [0.0, -0.909, 1.698, 0.0, 0.782, 0.0, 0.002, 0.11, 0.051, -0.001, -0.164, 0.001]
      std: [0.4, 0.19, 0.298, 0.083, 0.216, 0.401, 0.73, 0.514, 0.63, 0.362, 0.559, 0.73]
  image:
    normalization: {method: mean_std, epsilon: 0}
    terms:
      - term: image
        source: camera
        width: 80
        height: 60
        resize: stretch
        interpolation: area
        layout: CHW
        dtype: float32
    statistics:
      mean: [0.623, 0.497, 0.355]
      std: [0.056, 0.039, 0.042]
