"""The simulated robot, and the pipeline on simulated time."""
