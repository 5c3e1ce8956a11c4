# The demo arm with the policy that takes camera images.
/**:
  ros__parameters:
    policy: package://sim2real_bridge/examples/camera_reach/policy.yaml
    robot:
      urdf: package://sim2real_bridge/examples/reach/arm.urdf
    limits:
      all: {velocity: 2.5, acceleration: 15.0, jerk: 500.0}
    sources:
      camera: {topic: camera/image_raw, max_age_s: 0.2, frozen_after_s: 0.5}

    sim:
      camera_delay_s: 0.03
      inference_delay_s: 0.03
      command_delay_s: 0.005
    task:
      source: camera
      tool_frame: tool
      sensor_frame: camera_optical_frame
      x: [0.28, 0.5]
      y: [-0.3, 0.3]
      z: [0.1, 0.1]
      goals: 4
      goal_duration_s: 2.5
      hold_s: 0.4
      tolerance_m: 0.015
      max_speed_rad_s: 0.1
