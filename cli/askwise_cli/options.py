"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Alpha = Annotated[float, Option(help="The share of episodes that may go uncovered: 0.1 for 90% coverage.")]
Tau = Annotated[
    int | None, Option(min=0, help="Ask when the set holds more actions than this. [default: the calibration's]")
]
Seed = Annotated[int, Option(min=0, help="Seeds everything random.")]
AllowOtherPolicy = Annotated[
    bool, Option("--allow-other-policy", help="Use a calibration that was made for another model.")
]

Bundle = Annotated[
    str | None,
    Option("--policy", help="A bundle's folder, or the URL of a policy's server. [default: a shipped policy]"),
]
Device = Annotated[Literal["auto", "cpu", "cuda", "tensorrt", "webgpu"], Option(help="What runs the model.")]
Threads = Annotated[int, Option(min=1, help="How many CPU threads the model may use.")]
MaxSteps = Annotated[int | None, Option(min=1, help="The step limit. [default: 15, or 500 with VLN-CE's actions]")]

Split = Annotated[str, Option(help="Any name. It seeds the houses, and two names never give the same house.")]
Routes = Annotated[int, Option(min=1, help="Routes in each generated house.")]
Style = Annotated[str, Option(help="The kind of generated house: home or office.")]
Furniture = Annotated[
    Path | None,
    Option(metavar="DIR", help="Furnish generated houses with these glTF models, each named after its kind."),
]
Answers = Annotated[
    Literal["step", "place"], Option(help="The simulated operator picks one candidate, or points at a place in sight.")
]
PointingRange = Annotated[
    float, Option(help="With --answers place: the longest way, in metres, to a place that is pointed at.")
]
POINTING_RANGE = 10.0  # as `askwise_robot.pointing.ways.REACH`, which is too slow to import for --help
Pacing = Annotated[
    int | None,
    Option(
        min=0,
        help="Also ask after this many steps that reach no new place. 0 turns that off. [default: as certified, or "
        "else 24 with VLN-CE's actions and 0 with others]",
    ),
]
