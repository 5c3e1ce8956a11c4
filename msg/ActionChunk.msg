# Joint targets in physical units. Row k is due at stamp + k * step.
builtin_interfaces/Time stamp
builtin_interfaces/Duration step
uint64 epoch
uint64 tick
string[] joint_names
float64[] positions  # rows x joints, row-major [rad or m]
float64[] raw        # the model's own output for the first row; empty from the emulated servo
builtin_interfaces/Duration inference  # how long the model took
float64 disagreement  # within an ensemble [rad, or tenths of a metre]
