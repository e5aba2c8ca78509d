"""How `--help` lays out commands and options."""

from typing import Any

from typer.core import TyperCommand, TyperGroup


class GroupedHelp(TyperCommand):
    """An option's `rich_help_panel` is its heading. Typer itself heeds that only in boxes, which a log cannot show."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                plain = "Arguments" if parameter.param_type_name == "argument" else "Options"
                groups.setdefault(getattr(parameter, "rich_help_panel", None) or plain, []).append(record)
        for heading, records in groups.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


class GroupOfCommands(TyperGroup):
    """Lists each command with its whole first sentence, which Typer itself cuts off at the end of the line."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = [(name, self.commands[name].get_short_help_str(limit=1000)) for name in self.list_commands(ctx)]
        with formatter.section("Commands"):
            formatter.write_dl(rows)
