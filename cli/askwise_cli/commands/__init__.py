"""One module a subject, which lists its `COMMANDS` or has a Typer `app` of subcommands.

Each imports its work inside the command, so that `--help` stays quick.
"""
