"""The preflight: everything that can be checked before the robot moves."""
