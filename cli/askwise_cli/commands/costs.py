"""`askwise threshold`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import askwise
from askwise.errors import InputError
from askwise_cli import options
from askwise_cli.output import print_json, print_table, protect_inputs

if TYPE_CHECKING:
    from askwise.costs.saved import CostThreshold


def threshold(
    cost_fp: Annotated[float, Option(help="The cost of a false positive, such as a needless ask.")],
    cost_fn: Annotated[float, Option(help="The cost of a false negative, such as a wrong turn.")],
    table: Annotated[Path | None, Argument(help="A table of scores and labels, or rollouts.")] = None,
    score: Annotated[str, Option(help="The column of scores.")] = "score",
    label: Annotated[str, Option(help="The column of true classes.")] = "label",
    direction: Annotated[
        Literal["higher", "lower"], Option(help="Positive at score >= threshold, or at score <= threshold.")
    ] = "higher",
    positive: Annotated[
        list[str] | None, Option(help="A label of the positive class; repeatable. [default: 1, yes or true]")
    ] = None,
    negative: Annotated[list[str] | None, Option(help="A label of the negative class; repeatable.")] = None,
    test: Annotated[Path | None, Option(help="Judge the threshold on this file.")] = None,
    split: Annotated[
        Literal["random", "group", "time"] | None, Option(help="Judge it on a part that is held out.")
    ] = None,
    test_share: Annotated[float | None, Option(help="The size of that part. [default: 0.3]")] = None,
    group: Annotated[
        str | None, Option(help="The column of groups whose cases are not independent. Rollouts: route or scene.")
    ] = None,
    time: Annotated[str | None, Option(help="The column of times; implies --split time. [default: row order]")] = None,
    prevalence: Annotated[float | None, Option(help="The share of positives in deployment.")] = None,
    population: Annotated[int | None, Option(help="Scale the cost to this many cases.")] = None,
    compare: Annotated[
        list[str] | None, Option(metavar="[NAME=]THRESHOLD", help="Judge this threshold too; repeatable.")
    ] = None,
    counts: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]FP,FN[,TP,TN]", help="Cost these confusion counts, with no table; repeatable."),
    ] = None,
    calibration: Annotated[Path | None, Option(help="Rollouts: judge this calibration's ask rule too.")] = None,
    save_calibration: Annotated[
        Path | None, Option(help="Write that calibration here with the cost-based ask rule, for the navigator.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The threshold file to write.")] = None,
    report: Annotated[Path | None, Option(help="Write an HTML page with plots here.")] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Find the threshold on a score at which errors cost least."""
    from askwise.costs.asking import with_cost_rule
    from askwise.costs.fitting import TEST_SHARE, fit_threshold
    from askwise.costs.reading import read_cases

    if counts:
        if any((table, test, split, group, time, compare, calibration, save_calibration, output, report)):
            raise InputError("--counts takes no table and writes no file. Give it costs, a prevalence or a population.")
        _cost_counts(counts, cost_fp, cost_fn, prevalence, population, seed, as_json)
        return
    if not table:
        raise InputError("give a table of scores and labels, rollouts, or --counts.")
    if time and (test or split not in (None, "time")):
        raise InputError("--time is for --split time. Leave it out, or leave out the other test or split.")
    if test_share is not None and not (split or time):
        raise InputError("--test-share needs --split.")
    if save_calibration and not calibration:
        raise InputError("--save-calibration needs --calibration, which gives the robot its prediction sets.")
    protect_inputs([output, report, save_calibration], [table, test, calibration])
    named = _named(compare or [], "--compare", "current=0.7")
    if any(len(values) > 1 for values in named.values()):
        raise InputError("--compare takes one threshold, with a decimal point. Repeat the option for more.")
    base = askwise.Calibration.load(calibration) if calibration else None
    reading: dict[str, Any] = {"score": score, "label": label, "direction": direction, "group": group, "time": time}
    reading |= {"positive": positive or (), "negative": negative or (), "calibration": base}
    cases = read_cases(table, **reading)
    result = fit_threshold(
        cases,
        cost_fp,
        cost_fn,
        test=read_cases(test, **reading) if test else None,
        split="time" if time else split,
        test_share=TEST_SHARE if test_share is None else test_share,
        prevalence=prevalence,
        population=population,
        compare={name: values[0] for name, values in named.items()},
        seed=seed,
    )
    written: dict[str, Any] = {}
    if output:
        result.save(output)
        written["output"] = output
    if base and save_calibration:
        gate = askwise.Gate(with_cost_rule(base, result))
        gate.calibration.save(save_calibration)
        with_help = gate.guarantee(gate.conditions()).statement
        written |= {"calibration": save_calibration, "guarantee": f"{with_help}\nSuccess and cost are not guaranteed."}
    if report:
        from askwise.costs.report import threshold_report

        threshold_report(result, cases).save(report)
        written["report"] = report
    if as_json:
        headline = (result.test or result.validation).model_dump() | {"optimistic": result.test is None}
        print_json(headline | result.model_dump(exclude={"format", "version", "curve"}) | written)
    else:
        _print(result, written)


def _print(result: "CostThreshold", written: dict[str, Any]) -> None:
    from askwise.costs import wording
    from askwise.costs.saved import NO_RETUNING

    print(f"{wording.decision(result)}\n{wording.separation(result)}\n")
    print_table(wording.table(wording.parts(result)))
    print(f"\nOther rules, on the {'test data' if result.test else 'validation data (optimistic)'}:")
    print_table(wording.table(wording.comparison(result), sizes=False))
    print(f"\n{wording.stability(result)}")
    if result.test:
        print(NO_RETUNING)
    for name, value in written.items():
        print(f"{name.capitalize()}: {value}")


def _cost_counts(
    counts: list[str],
    cost_fp: float,
    cost_fn: float,
    prevalence: float | None,
    population: int | None,
    seed: int,
    as_json: bool,
) -> None:
    from askwise.costs import wording
    from askwise.costs.figures import compare_counts

    named: dict[str, Any] = _named(counts, "--counts", "ours=4,1")
    rows = compare_counts(named, cost_fp, cost_fn, prevalence=prevalence, population=population, seed=seed)
    # Totals rank fairly only on the same cases, which two counts alone cannot show.
    per_case = all(figures.cases for figures in rows.values())
    ranked = {name: (figures.cost_per_case or 0) if per_case else figures.cost for name, figures in rows.items()}
    best = min(ranked, key=ranked.__getitem__)
    if as_json:
        compared = [{"name": name} | figures.model_dump() for name, figures in rows.items()]
        print_json({"threshold": None, "cheapest": best} | rows[best].model_dump() | {"compared": compared})
        return
    print_table(wording.table(rows))
    tied = " and ".join(name for name, cost in ranked.items() if cost == ranked[best])
    print(f"\nCheapest {'per case' if per_case else 'if all were counted on the same cases'}: {tied}")


def _named(entries: list[str], option: str, example: str) -> dict[str, list[float]]:
    named = {}
    for entry in entries:
        name, _, numbers = (part.strip() for part in entry.rpartition("="))
        if (name := name or numbers) in named:
            raise InputError(f"{option} names '{name}' twice. Give each its own name.")
        try:
            named[name] = [float(number) for number in numbers.split(",")]
        except ValueError:
            raise InputError(f"{option} cannot read '{entry}'. Write it like {example}.") from None
    return named


COMMANDS = (threshold,)
