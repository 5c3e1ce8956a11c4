# What the robot was told to do, as a uniform cubic B-spline: the recent past, the committed
# stretch and the brake that follows if nothing else is sent.
builtin_interfaces/Time start  # of the first control point
builtin_interfaces/Duration step
uint64 epoch
float64[] control_points       # rows x joints, row-major, in contract order [rad or m]; none in shadow
float64 speed_scale            # the policy is to run this much slower than in training
