string IDLE=idle        # not armed; nothing is sent
string RUNNING=running  # armed
string BRAKING=braking  # stopping within the limits
string FAULT=fault      # at rest after a fault, until armed again

builtin_interfaces/Time stamp
string state
string cause            # why it last stopped, as a short fixed word; empty while running
string reason           # the same for people: evidence and fix
string[] blockers       # what would refuse arming now
string[] warnings
uint64 epoch            # changes with every arming
uint64 interventions    # relay steps since arming on which a limit overruled the policy
uint64 consecutive_interventions
uint64 underruns        # times since arming that the timeline ran dry
uint64 missed_steps     # relay steps since arming that were not planned in time
