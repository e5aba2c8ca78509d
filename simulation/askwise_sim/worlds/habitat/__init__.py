"""Episodes in habitat-sim, which runs in a process of its own."""
