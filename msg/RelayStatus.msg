string IDLE=idle        # not armed; nothing is sent
string RUNNING=running  # armed
string BRAKING=braking  # stopping within the limits
string FAULT=fault      # at rest after a fault, until armed again

builtin_interfaces/Time stamp
string state
string stage            # of the last arming: shadow, start_pose, reduced or full
string cause            # why it last stopped, as a short fixed word; empty while running
string message          # the same in one sentence
string reason           # the evidence and the fix
string[] blockers       # what would refuse arming now
string[] warnings
float64 speed_scale     # the lowest of the setting, the stage and the derating for heat
uint64 epoch            # changes with every arming
uint64 interventions    # relay steps since arming on which a limit overruled the policy
uint64 consecutive_interventions
uint64 underruns        # times since arming that the timeline ran dry
uint64 missed_steps     # relay steps since arming that were not planned in time
float64[] step_s        # how long each step since the last status took, reading and sending included
