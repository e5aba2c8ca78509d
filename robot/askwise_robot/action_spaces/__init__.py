"""From what the robot senses to the candidates that it is offered."""
