"""What differs between the simulator and the robot, and what it costs."""
