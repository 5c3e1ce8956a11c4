# ros2_control for mock_hardware.launch.py, which adds a trajectory controller for each output.
/**/controller_manager:
  ros__parameters:
    update_rate: 500
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
