"""From actions to a trajectory within the limits."""
