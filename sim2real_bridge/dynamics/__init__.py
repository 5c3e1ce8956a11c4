"""The robot's model: kinematics and servo emulation."""
