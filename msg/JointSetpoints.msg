# A command for compliant joints: torque = stiffness * (position - q) - damping * dq.
# A message withdraws any earlier one that is not yet due and has a later stamp.
builtin_interfaces/Time stamp        # apply it at this time, or on arrival if that has passed
builtin_interfaces/Duration timeout  # with no newer message by then, the driver must drop the stiffness
uint64 epoch
string[] joint_names
float64[] position                   # [rad or m]
float64[] stiffness                  # all zero for a stop
float64[] damping
