# The turning robot as one stiff joint that is sent velocities.
/**:
  ros__parameters:
    policy: policy.yaml
    limits:
      all: {min_position: -12.0, max_position: 12.0, velocity: 2.2, acceleration: 60.0, jerk: 3000.0}
    sources:
      joint_states: {max_age_s: 1.0}
    motion:
      bandwidth_rad_s: 60.0
    guards:
      # Its heading drifts from the sum of the commands, and its sensor's noise is no oscillation.
      max_following_error_rad: 3.0
      oscillation_rad: 0.5
      stall_rad: 1.0
