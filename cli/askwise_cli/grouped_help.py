"""A command's help, with its options under headings."""

from typing import Any

from typer.core import TyperCommand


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
