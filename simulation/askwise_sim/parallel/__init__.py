"""One rollout job, shared between processes, machines and attempts, with the same result as in one process."""
