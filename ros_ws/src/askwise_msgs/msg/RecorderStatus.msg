# The recorder's disk, and a trip that it has found to be lost. Latched, and published whenever it changes.

std_msgs/Header header
uint64 free_bytes                        # on the journal's disk
string fault                             # why the journal cannot be written now, as a sentence; empty if it can
string lost_run_id                       # a trip that had no end when its navigator came back; empty once another begins
string lost_instruction                  # that trip's
builtin_interfaces/Time lost_started_at  # when it began, on the system's clock
