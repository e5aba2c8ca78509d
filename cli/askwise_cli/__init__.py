"""The `askwise` command: parse, call, print."""
