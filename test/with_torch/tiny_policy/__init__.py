"""A LeRobot policy that is small enough to know its answers, as a plug-in would add it."""
