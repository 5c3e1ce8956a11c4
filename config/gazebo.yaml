# The demo arm in examples/gazebo/world.sdf.
/**:
  ros__parameters:
    policy: package://sim2real_bridge/examples/reach/policy.yaml
    robot:
      urdf: package://sim2real_bridge/examples/reach/arm.urdf
    limits:
      all: {velocity: 2.5, acceleration: 15.0, jerk: 500.0}
    sources:
      target: {max_age_s: 0.2}  # 30 ms of delay, 33 ms between frames, and room to lose a few

    outputs:
      demo_base: {type: position_topic, joints: [demo_base]}
      demo_shoulder: {type: position_topic, joints: [demo_shoulder]}
      demo_elbow: {type: position_topic, joints: [demo_elbow]}
      demo_forearm: {type: position_topic, joints: [demo_forearm]}
      demo_wrist: {type: position_topic, joints: [demo_wrist]}
      demo_flange: {type: position_topic, joints: [demo_flange]}

    task:
      source: target
      tool_frame: tool
      sensor_frame: camera_optical_frame
      x: [0.28, 0.5]
      y: [-0.3, 0.3]
      z: [0.05, 0.3]
      goals: 5
      goal_duration_s: 2.0
      hold_s: 0.4
      tolerance_m: 0.01
      max_speed_rad_s: 0.1
