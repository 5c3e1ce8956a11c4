# Copy this file for your robot. docs/reference.md lists every parameter.
/**:
  ros__parameters:
    policy: policy.yaml
    robot:
      urdf: robot.urdf  # a path from this file's folder, or package://your_description/...
      controller: joint_trajectory_controller

    # Position and velocity limits come from the URDF, and can only be tightened here.
    # Nothing starts until acceleration and jerk are set: take them from the data sheet.
    limits:
      all:
        velocity: 0.5
        # acceleration: 2.0
        # jerk: 50.0
      # wrist_3_joint: {min_position: -1.5, max_position: 1.5}

    # docs/safety.md explains these, and docs/outputs.md other controllers and grippers.
    # zones:
    #   cell: {keep: inside, links: [tool0], frame: base_link, x: [0.1, 0.7], y: [-0.5, 0.5], z: [0.02, 0.9]}
    # tools:
    #   tool0: {max_speed_m_s: 0.25}

    sources:
      joint_states: {topic: joint_states, max_age_s: 0.1}
      # One entry for each source in the contract:
      # target: {topic: /detector/target, max_age_s: 0.1}
