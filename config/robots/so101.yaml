# SO-101, with zero in the middle of each range.
# Position: TheRobotStudio/SO-ARM100, Simulation/SO101/so101_new_calib_camera.urdf (e590ed7).
# That file allows 5.45 rad/s, and gives no acceleration or jerk. The three below are our choice.
/**:
  ros__parameters:
    robot:
      # urdf: so101.urdf  # for self-collision and zones
      controller: joint_trajectory_controller  # the maker has no ROS driver, so yours may differ
    limits:
      all: {velocity: 3.0, acceleration: 15.0, jerk: 300.0}
      shoulder_pan: {min_position: -1.91986, max_position: 1.91986}
      shoulder_lift: {min_position: -1.74533, max_position: 1.74533}
      elbow_flex: {min_position: -1.69, max_position: 1.69}
      wrist_flex: {min_position: -1.65806, max_position: 1.65806}
      wrist_roll: {min_position: -2.74385, max_position: 2.84121}
      gripper: {min_position: -0.174533, max_position: 1.74533}
