"""`askwise concepts fit`, `show`, `predict`, `adapt`, `sweep` and `steps`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option, Typer

from askwise.errors import InputError, import_extra, warn
from askwise_cli import options
from askwise_cli.output import print_json, print_result, print_table, progress, protect_inputs
from askwise_cli.world_options import policy_for, takes_world

if TYPE_CHECKING:
    from askwise.concepts import ConceptData, ConceptModel
    from askwise_sim import WorldSpec

app = Typer(
    help="Reason through named concepts with a few readable formulas.", no_args_is_help=True, rich_markup_mode=None
)

_Table = Annotated[Path, Argument(help="A table with one case a row.")]
_Model = Annotated[Path, Argument(help="A model's folder, or demo for the navigation model that is shipped.")]
_Output = Annotated[Path, Option("--output", "-o", help="The model's folder to write.")]
_Concepts = Annotated[str, Option(help="The columns of concepts, with commas between them. A * matches any text.")]
_Target = Annotated[str, Option(help="The column to predict.")]
_Inputs = Annotated[str, Option(help="The columns that the concepts are predicted from. [default: the concepts]")]
_Task = Annotated[
    Literal["auto", "regression", "classification"], Option(help="auto classifies words, yes/no and 0/1.")
]
_OPERATORS = "Of add, sub, mul, div, sin, cos, tan, tanh, exp, log, sqrt, square, abs."
_Operators = Annotated[str | None, Option(help=f"{_OPERATORS} [default: add,sub,mul,div]")]
_Test = Annotated[Path | None, Option(help="Judge the model on this table, with more and more concepts corrected.")]
_Steps = Annotated[int, Option(min=1, help="Batches of 128 rows to train on.")]
_Hidden = Annotated[int, Option(min=1, help="The width of the encoder and the selector.")]
_L1 = Annotated[float, Option("--l1", min=0, help="The penalty on linear weights. More gives shorter formulas.")]
_Effort = Annotated[float, Option(help="Scales the length of the symbolic search.")]
_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)


@app.command()
def fit(
    table: _Table,
    concepts: _Concepts,
    target: _Target,
    output: _Output,
    inputs: _Inputs = "",
    experts: Annotated[int, Option(min=1, help="The number of experts, M.")] = 2,
    form: Annotated[Literal["linear", "symbolic"], Option(help="The kind of formula.")] = "linear",
    operators: _Operators = None,
    task: _Task = "auto",
    test: _Test = None,
    steps: _Steps = 1500,
    hidden: _Hidden = 64,
    l1: _L1 = 1e-3,
    effort: _Effort = 1.0,
    seed: options.Seed = 0,
    threads: options.Threads = 1,
    as_json: options.Json = False,
) -> None:
    """Fit an encoder, a selector and the experts' formulas."""
    from askwise.concepts import read_concept_data

    allowed = _operators(operators)
    data = read_concept_data(table, _names(concepts), target, _names(inputs), task)
    held = _like(test, data) if test else None
    _prepare(output, [table, test], threads)
    from askwise.concepts import fit_concepts

    model = fit_concepts(data, experts, form, allowed, hidden=hidden, steps=steps, l1=l1, effort=effort, seed=seed)
    model.save(output)
    _show(model, _errors(model, data, held) | {"output": output}, as_json)


@app.command()
def show(model: _Model, test: _Test = None, as_json: options.Json = False) -> None:
    """Print every expert's formula, its share of the data and its complexity."""
    loaded = _load(model)
    _show(loaded, _errors(loaded, None, _data_for(loaded, test) if test else None), as_json)


@app.command()
def predict(
    model: _Model,
    table: _Table,
    fixed: Annotated[
        list[str] | None, Option("--set", metavar="CONCEPT=VALUE", help="Override a concept in every row; repeatable.")
    ] = None,
    correct: Annotated[
        str, Option(help="Take these concepts from the table's own columns, except where a cell is blank.")
    ] = "",
    output: Annotated[Path | None, Option("--output", "-o", help="Write the table with the results, as CSV.")] = None,
    as_json: options.Json = False,
) -> None:
    """Predict each row, with interventions on its concepts."""
    from askwise.concepts.predicting import PredictedTable

    protect_inputs([output], [table, model / "model.json", model / "network.onnx"])
    loaded = _load(model)
    result = PredictedTable(loaded, table, dict(map(_setting, fixed or ())), _names(correct))
    found = result.found
    if invalid := int((~found.valid).sum()):
        row = int(found.valid.argmin())
        example = f"{result.table.place(row)}: {found.faults[row]}"
        warn(f"no valid result for {invalid} of {len(found.valid)} rows. {example}.", "invalid_results")
    if output:
        result.save(output)
    if as_json:
        figures = {"predictions": result.predictions, "experts": found.experts, "scores": found.scores}
        figures |= {"valid": found.valid, "faults": found.faults, "concepts": result.concepts}
        classes = loaded.description.classes
        print_json(figures | ({"classes": classes, "probabilities": found.probabilities} if classes else {}))
    elif output:
        print_result({"rows": len(found.valid), "invalid": invalid, "output": output}, as_json)
    else:
        columns = {name: values for name, values in result.columns().items() if invalid or name != "fault"}
        rows = ([f"{c:.6g}" if isinstance(c, float) else c for c in row] for row in zip(*columns.values(), strict=True))
        print_table([list(columns), *rows])


@app.command()
def adapt(
    model: _Model,
    table: _Table,
    operators: Annotated[str, Option(help=_OPERATORS)],
    output: _Output,
    test: _Test = None,
    effort: _Effort = 1.0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Find new formulas within other operators. The encoder and the selector stay as they are."""
    allowed, old = _operators(operators) or (), _load(model)
    data, held = _data_for(old, table), _data_for(old, test) if test else None
    protect_inputs([output], [model])
    _prepare(output, [table, test], 1)
    from askwise.concepts import adapt_concepts

    adapted = adapt_concepts(old, data, allowed, effort=effort, seed=seed)
    adapted.save(output)
    _show(adapted, _errors(adapted, data, held) | {"output": output}, as_json)


@app.command()
def sweep(
    table: _Table,
    concepts: _Concepts,
    target: _Target,
    inputs: _Inputs = "",
    experts: Annotated[str, Option(help="The numbers of experts to try.")] = "1,2,3,4",
    form: Annotated[Literal["linear", "symbolic", "both"], Option(help="The kinds of formula to try.")] = "both",
    operators: _Operators = None,
    task: _Task = "auto",
    held_out: Annotated[float, Option(help="The share of the rows, or groups, on which they are judged.")] = 0.25,
    group: Annotated[str | None, Option(help="The column of groups that the split must not separate.")] = None,
    report: Annotated[Path | None, Option(help="Write an HTML page with the plot here.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Save the suggested model in this folder.")] = None,
    steps: _Steps = 1500,
    hidden: _Hidden = 64,
    l1: _L1 = 1e-3,
    effort: _Effort = 1.0,
    seed: options.Seed = 0,
    threads: options.Threads = 1,
    as_json: options.Json = False,
) -> None:
    """Plot error against complexity over the number of experts and the form, and suggest M."""
    from askwise.concepts import read_concept_data

    if not all(count.isdecimal() for count in _names(experts)):
        raise InputError(f"--experts cannot read '{experts}'. Write it like 1,2,4.")
    allowed, counts = _operators(operators), [int(count) for count in _names(experts)]
    data = read_concept_data(table, _names(concepts), target, _names(inputs), task, group)
    protect_inputs([report, output], [table])
    _prepare(output, [table], threads)
    from askwise.concepts import sweep_concepts

    settings: dict[str, Any] = {"steps": steps, "hidden": hidden, "l1": l1, "effort": effort, "seed": seed}
    settings |= {"held_out": held_out, "progress": lambda fits: progress(fits, len(fits), "models")}
    result = sweep_concepts(data, counts, ("linear", "symbolic") if form == "both" else (form,), allowed, **settings)
    best, rows = result.suggested, [trial.figures() for trial in result.trials]
    if output:
        best.model.save(output)
    if report:
        result.report().save(report)
    if as_json:
        chosen = {"suggested_experts": best.experts, "suggested_form": best.form, "expressions": best.model.expressions}
        print_json(chosen | {"trials": rows, "tolerance": result.tolerance, "report": report, "output": output})
        return
    print_table([[key.replace("_", " ") for key in rows[0]], *([*row.values()] for row in rows)])
    print(f"\nThe error is the {result.measure}. {result.advice}")
    print(f"The plot is in {report}." if report else "--report FILE.html plots it.")


@app.command("steps")
@takes_world(split="concepts")
def navigation_steps(
    spec: "WorldSpec",
    output: Annotated[Path, Option("--output", "-o", help="The table to write: .csv or .csv.gz.")],
    policy: options.Bundle = None,
    calibration: Annotated[Path | None, Option(help="Run every other episode with help, gated by this.")] = None,
    cues: Annotated[
        str | None,
        Option(metavar="FILE.py:NAME", help="Your function of (instruction, observation, probabilities), to a dict."),
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="FILE.py:NAME", help="Your function of (episode, trip, top candidate), to a dict.")
    ] = None,
    max_steps: options.MaxSteps = None,
    limit: Annotated[int | None, Option(min=1, help="Run only this many routes, picked at random.")] = None,
    device: options.Device = "auto",
    threads: options.Threads = 1,
    as_json: options.Json = False,
) -> None:
    """Tabulate a policy's steps in any world: its cues, the true concepts, and whether its top action was wrong."""
    from contextlib import closing

    from askwise import Gate
    from askwise.concepts.predicting import write_csv
    from askwise.io.files import cannot_write, prepare_target
    from askwise_robot.step_cues import load_function
    from askwise_sim.parallel.job import chosen_episodes
    from askwise_sim.step_table import step_rows
    from askwise_sim.worlds.houses.generate import generate_houses
    from askwise_sim.worlds.houses.step_concepts import house_labels

    protect_inputs([output], [calibration, spec.episodes, spec.features])
    with cannot_write(output):
        prepare_target(output)
    own, labelling = load_function(cues) if cues else None, [load_function(labels)] if labels else []
    gate = Gate.load(calibration) if calibration else None
    spec, follower = policy_for(spec, policy, device, threads)
    with closing(spec.open()) as world:
        if spec.houses and not spec.habitat_python:
            labelling.insert(0, house_labels(generate_houses(spec.split, spec.houses, spec.routes, spec.style)))
        episodes = world.usable(chosen_episodes(list(world.episodes), limit, 0))
        each = step_rows(world, follower, gate, labelling, own, episodes, max_steps)
        rows = [row for some in progress(each, len(episodes), "episodes") for row in some]
    if not rows:
        raise InputError("no step has a teacher, so nothing says which were wrong.")
    write_csv(output, {name: [row[name] for row in rows] for name in rows[0]})
    wrong = sum(row["wrong"] == "yes" for row in rows) / len(rows)
    print_result({"steps": len(rows), "wrong": wrong, "output": output}, as_json)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _operators(text: str | None) -> tuple[str, ...] | None:
    from askwise.concepts.expressions import check_operators

    return None if text is None else check_operators(_names(text))


def _setting(entry: str) -> tuple[str, float]:
    import math
    from contextlib import suppress

    from askwise.io.tables import as_flag

    name, _, text = (part.strip() for part in entry.rpartition("="))
    with suppress(ValueError):
        if math.isfinite(value := float(text if as_flag(text) is None else bool(as_flag(text)))) and name:
            return name, value
    raise InputError(f"--set cannot read '{entry}'. Write it like near_goal=yes or angle=0.5.")


def _prepare(output: Path | None, inputs: list[Path | None], threads: int) -> None:
    """Whatever can fail before the training does."""
    from askwise.io.files import cannot_write, prepare_target

    import_extra("torch", "concepts").set_num_threads(threads)
    if output:
        protect_inputs([output, output / "model.json", output / "network.onnx"], inputs)
        with cannot_write(output):
            prepare_target(output / "model.json")


def _load(folder: Path) -> "ConceptModel":
    from askwise.concepts import ConceptModel
    from askwise_robot.step_cues import DEMO_CONCEPTS

    return ConceptModel.load(DEMO_CONCEPTS if str(folder) == "demo" and not folder.exists() else folder)


def _like(table: Path, data: "ConceptData") -> "ConceptData":
    from askwise.concepts import read_concept_data

    return read_concept_data(table, data.concept_names, data.target_name, data.input_names, classes=data.classes)


def _data_for(model: "ConceptModel", table: Path) -> "ConceptData":
    from askwise.concepts import read_concept_data
    from askwise.concepts.predicting import input_columns

    known = model.description
    return read_concept_data(table, model.concept_names, known.target, input_columns(model), classes=known.classes)


def _errors(model: "ConceptModel", train: "ConceptData | None", test: "ConceptData | None") -> dict[str, Any]:
    errors: dict[str, Any] = {"training_error": model.error(train)} if train else {}
    if test:
        curve = [{"corrected": share, "error": model.error(test, share)} for share in _SHARES]
        errors |= {"test_error": curve[0]["error"], "interventions": curve}
    return errors


def _show(model: "ConceptModel", more: dict[str, Any], as_json: bool) -> None:
    known = model.description
    if as_json:
        experts = [
            {"expressions": list(map(str, expert.expressions)), "share": expert.share, "complexity": expert.complexity}
            for expert in known.experts
        ]
        figures = {"expressions": model.expressions, "complexity": model.complexity, "experts": experts}
        print_json(figures | known.model_dump(include={"form", "operators", "target", "classes", "concepts"}) | more)
        return
    for number, expert in enumerate(known.experts):
        print(f"Expert {number}: {expert.share:.1%} of the training rows, complexity {expert.complexity}")
        for output, expression in zip(known.outputs, expert.expressions, strict=True):
            print(f"  {output} = {expression}")
    print(f"\nComplexity {model.complexity}." + " Which expert gets a case is up to an opaque selector." * (number > 0))
    measure = "share misclassified" if known.classes else "mean absolute error"
    if "training_error" in more:
        print(f"The {measure} on the training rows is {more['training_error']:.4g}.")
    if curve := more.get("interventions"):
        shares, errors = (
            [format(point[key], spec) for point in curve] for key, spec in (("corrected", ".0%"), ("error", ".4g"))
        )
        print_table([("Concepts corrected", *shares), (f"Test {measure}", *errors)])
    if "output" in more:
        print(f"Saved to {more['output']}")
