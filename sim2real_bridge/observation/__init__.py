"""From sensor readings to the tensors that a policy takes."""
