# Where the loop's time goes. The arrays share their order.
builtin_interfaces/Time stamp
string[] stages  # sensor_age, preprocessing, inference, transport, actuator
float64[] p50_s
float64[] p99_s
bool[] trusted   # false while the configured prior stands
string prediction  # the model in use, or why there is none
