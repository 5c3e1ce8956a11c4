# Franka Research 3.
# Position and velocity: franka_description, robots/fr3/joint_limits.yaml (b299b39).
# Acceleration (10) and jerk (5000): libfranka, include/franka/rate_limiting.h (155ddac).
# That header also lowers the speed limit near each end of a range. So that our brake stays under
# it, the ranges here are 0.07 rad shorter at each end, and speeds and accelerations are lower.
/**:
  ros__parameters:
    robot:
      # urdf: fr3.urdf  # for self-collision, zones and servo emulation
      controller: fr3_arm_controller
    sources:
      joint_states: {topic: franka/joint_states}  # joint_states is a slow copy with old readings
    limits:
      all: {jerk: 4999.0}
      fr3_joint1: {min_position: -2.6737, max_position: 2.6737, velocity: 2.58, acceleration: 4.8}
      fr3_joint2: {min_position: -1.7137, max_position: 1.7137, velocity: 2.58, acceleration: 2.0}
      fr3_joint3: {min_position: -2.8307, max_position: 2.8307, velocity: 2.58, acceleration: 2.8}
      fr3_joint4: {min_position: -2.9721, max_position: -0.2218, velocity: 2.58, acceleration: 3.2}
      fr3_joint5: {min_position: -2.7365, max_position: 2.7365, velocity: 5.22, acceleration: 9.9}
      fr3_joint6: {min_position: 0.6145, max_position: 4.4469, velocity: 4.14, acceleration: 4.4}
      fr3_joint7: {min_position: -2.9459, max_position: 2.9459, velocity: 5.22, acceleration: 9.9}
