"""One module a subject. Each imports its work inside the command, so that `--help` stays quick."""
