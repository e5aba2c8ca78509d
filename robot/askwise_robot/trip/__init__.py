"""One trip as a state machine, which rollouts, certification and the navigator all run."""
