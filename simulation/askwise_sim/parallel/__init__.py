"""One run of many episodes, shared between processes, machines and attempts, with the same result."""
