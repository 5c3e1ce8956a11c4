# The demo arm and its camera in Isaac Sim, with the default names of its ROS 2 graph nodes.
/**:
  ros__parameters:
    policy: package://sim2real_bridge/examples/camera_reach/policy.yaml
    robot:
      urdf: package://sim2real_bridge/examples/reach/arm.urdf
    limits:
      all: {velocity: 2.5, acceleration: 15.0, jerk: 500.0}

    # Isaac's graph ticks at 60 Hz. It takes one command a tick, and queues any more.
    outputs:
      isaac: {type: joint_state, topic: joint_command, rate_hz: 50.0}
    motion: {rate_hz: 30.0, commit_s: 0.08}

    sources:
      # `frame` is the camera prim's name in tf, which is optical already. Images say sim_camera.
      camera: {topic: rgb, frame: camera_optical_frame, max_age_s: 0.2}
