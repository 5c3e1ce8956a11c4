# What the policy sees at one tick, normalized.
builtin_interfaces/Time stamp  # the moment it describes, usually the end of the committed stretch
builtin_interfaces/Duration step  # between its action's rows; zero for the contract's period
uint64 epoch                   # which arming it belongs to
uint64 tick                    # policy calls since that arming
Tensor[] inputs
float64[] position             # what relative actions count from [rad or m], in contract order
float64[] last_target          # what incremental actions count from
builtin_interfaces/Time made   # when it was built
builtin_interfaces/Time[] sensed  # the newest stamp then: of the joints, and of each source in order
bool emulated                  # the action drives the emulated servo, not the relay
