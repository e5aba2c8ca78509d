# The drift monitor's state. Latched, and published after every episode.

std_msgs/Header header
bool alarm                       # stays true until the calibration changes
bool ask_always                  # the navigator is to ask at every step
uint32 episodes                  # counted since the calibration was loaded
string[] statistics              # the name of each martingale
float64[] log10_martingales
float64 log10_limit              # an alarm is raised when one of them reaches this
float64 false_alarm_probability  # the bound over the whole stream, 0 to 1
string message                   # the cause of the alarm, or a warning
