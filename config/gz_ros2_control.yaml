# The demo arm under gz_ros2_control, for bridge.launch.py with use_sim_time:=true. Bridge /clock.
/**:
  ros__parameters:
    policy: package://sim2real_bridge/examples/reach/policy.yaml
    robot:
      urdf: package://sim2real_bridge/examples/reach/arm.urdf
    limits:
      all: {velocity: 2.5, acceleration: 15.0, jerk: 500.0}
    sources:
      target: {max_age_s: 0.2}  # 30 ms of delay, 33 ms between frames, and room to lose a few

    # At its default gain of 0.1, a joint lags by ten control periods: 0.1 s at 100 Hz.
    latency: {actuator_s: 0.1}
    guards: {servo_lag_s: 0.3}
    motion: {commit_s: 0.06}
