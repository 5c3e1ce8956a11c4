"""Thin rclpy nodes. No other folder imports ROS."""
