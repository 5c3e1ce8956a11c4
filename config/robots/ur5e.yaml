# Universal Robots UR5e.
# Position and velocity: Universal_Robots_ROS2_Description, config/ur5e/joint_limits.yaml (2221ec0).
# Acceleration: Universal_Robots_ROS2_Driver, ur_moveit_config/config/joint_limits.yaml (696e1a7).
# The maker gives no jerk. Ours reaches that acceleration in 50 ms.
/**:
  ros__parameters:
    robot:
      # urdf: ur5e.urdf  # for self-collision, zones and servo emulation
      controller: joint_trajectory_controller  # older drivers start scaled_joint_trajectory_controller
    limits:
      all: {min_position: -6.283, max_position: 6.283, velocity: 3.141, acceleration: 5.0, jerk: 100.0}
      elbow_joint: {min_position: -3.141, max_position: 3.141}
