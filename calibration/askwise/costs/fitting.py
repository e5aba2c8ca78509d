"""Selecting on some cases and judging on others."""

import math
from collections.abc import Mapping

import numpy as np

from askwise.costs import saved
from askwise.costs.cases import Cases, SplitKind
from askwise.costs.curve import Curve, is_positive, never, rule_of, sweep
from askwise.costs.figures import Figures, check_population, judge
from askwise.costs.model import Costs
from askwise.costs.reliability import Bin, reliability
from askwise.costs.saved import Alternative, CostThreshold, Split
from askwise.errors import Cautions, InputError

TEST_SHARE = 0.3
_FEW_CASES = 30
_FEW_GROUPS = 30


def fit_threshold(
    cases: Cases,
    cost_fp: float,
    cost_fn: float,
    *,
    test: Cases | None = None,
    split: SplitKind | None = None,
    test_share: float = TEST_SHARE,
    prevalence: float | None = None,
    population: int | None = None,
    compare: Mapping[str, float] | None = None,
    seed: int = 0,
) -> CostThreshold:
    """Select the threshold that costs least on some cases, and judge it on others.

    Anything that weakens the result gives an `AskwiseWarning`, and is also kept in the result.

    Args:
        cases: The cases that select the threshold.
        cost_fp: The cost of a false positive.
        cost_fn: The cost of a false negative.
        test: Other cases to judge it on.
        split: In place of `test`, how to hold out a part of `cases`: "random", "group" or "time". With neither, the
            cost is optimistic.
        test_share: The share that `split` holds out.
        prevalence: The share of positives in deployment. By default, it is the share in the cases.
        population: A number of cases to scale the cost to.
        compare: Other thresholds to judge on the same cases, by name.
        seed: Seeds the split and the bootstrap.
    """
    costs = Costs.of(cost_fp, cost_fn, prevalence)
    check_population(population)
    cautions = Cautions([*cases.cautions, *(test.cautions if test else ())])
    validation, test, record = _separate(cases, test, split, test_share, seed)
    curve, bins, direction = Curve.of(validation), reliability(validation), cases.meaning.direction
    choice = curve.select(costs)

    def judged(name: str, threshold: float | None) -> Alternative:
        rule = "threshold" if threshold is None else rule_of(threshold, direction)

        def on(part: Cases) -> Figures:
            decisions = part.rivals[name] if threshold is None else is_positive(part.scores, threshold, direction)
            return judge(part, decisions, costs, population, seed, rule)

        finite = threshold if threshold is not None and math.isfinite(threshold) else None
        return Alternative(name=name, threshold=finite, validation=on(validation), test=on(test) if test else None)

    named = dict(compare or {})
    for name, value in named.items():
        if not math.isfinite(value) or name in ("chosen", "always", "never", *cases.rivals):
            raise InputError(f"'{name}' cannot be compared at {value}. Give a finite threshold, under a new name.")
    if bins and 0.5 not in named.values():
        named.setdefault("0.5", 0.5)
    others = {**named, **dict.fromkeys(cases.rivals), "always": -never(direction), "never": never(direction)}
    chosen = judged("chosen", choice.threshold)

    cautions += _size_cautions(chosen) + _score_cautions(validation, bins)
    if test and (shared := validation.present_groups() & test.present_groups()):
        cautions.add(
            f"{len(shared)} groups, such as {min(shared)}, have cases in both the validation and the test data. "
            "The test figures do not hold for new groups.",
            "shared_groups",
        )
    return CostThreshold(
        rule=choice.rule,
        threshold=chosen.threshold,
        meaning=cases.meaning,
        costs=costs,
        population=population,
        split=record,
        validation=chosen.validation,
        test=chosen.test,
        stable=choice.stable,
        compared=tuple(judged(name, threshold) for name, threshold in others.items()),
        assumptions=(
            saved.LEFT_OUT,
            saved.CARRY_OVER,
            *([saved.OPEN_LOOP] if cases.meaning.is_doubt else []),
            f"The intervals take the {'groups' if cases.groups is not None else 'cases'} as independent.",
            saved.NO_RETUNING,
        ),
        warnings=cautions.raised(),
        reliability=bins,
        curve=curve,
    )


def validation_part(cases: Cases, split: Split) -> Cases:
    """The cases that chose the threshold, from those that `fit_threshold` was given."""
    if split.kind == "none" or split.kind == "file":
        return cases
    return cases.split(split.kind, split.test_share or TEST_SHARE, split.seed)[0]


def _separate(
    cases: Cases, test: Cases | None, kind: SplitKind | None, share: float, seed: int
) -> tuple[Cases, Cases | None, Split]:
    cases.require_both_classes()
    if test and kind:
        raise InputError("give a test file or a split, not both.")
    if test:
        _check_test(cases, test)
        return cases, test, Split(kind="file", source=cases.source, test_source=test.source, seed=seed)
    if not kind:
        return cases, None, Split(kind="none", source=cases.source, seed=seed)
    validation, held = cases.split(kind, share, seed)
    record = Split(
        kind="group" if kind == "random" and cases.groups is not None else kind,
        source=cases.source,
        test_share=share,
        first_test_time=float(held.times.min()) if kind == "time" and held.times is not None else None,
        seed=seed,
    )
    return validation, held, record


def _check_test(cases: Cases, test: Cases) -> None:
    test.require_both_classes()
    ours, theirs = cases.meaning, test.meaning
    if (ours.direction, ours.is_doubt, set(cases.rivals)) != (theirs.direction, theirs.is_doubt, set(test.rivals)):
        raise InputError(f"{test.source}: holds another kind of score than {cases.source}. Give two of one kind.")
    if ours.policy and theirs.policy and ours.policy != theirs.policy:
        raise InputError(f"{test.source}: was recorded with another policy than {cases.source}. Test on the same one.")
    if np.array_equal(cases.scores, test.scores) and np.array_equal(cases.labels, test.labels):
        raise InputError(f"{test.source}: holds the very cases that select the threshold. Test on others, or split.")


def _size_cautions(chosen: Alternative) -> Cautions:
    cautions = Cautions()
    for part, figures, effect in (
        ("validation", chosen.validation, "another sample may well choose another threshold"),
        ("test", chosen.test, "the test cost is uncertain"),
    ):
        if not figures:
            continue
        assert figures.cases is not None and figures.positives is not None
        for kind, count in (("positives", figures.positives), ("negatives", figures.cases - figures.positives)):
            if count < _FEW_CASES:
                advice = f"so {effect}. Aim for {_FEW_CASES} or more."
                cautions.add(f"too few {kind}: the {part} data has {count}, {advice}", "few_cases")
    groups = (chosen.test or chosen.validation).groups
    if groups is not None and groups < _FEW_GROUPS:
        cautions.add(f"the interval rests on only {groups} groups, so it is wide.", "few_groups")
    return cautions


def _score_cautions(cases: Cases, bins: tuple[Bin, ...]) -> Cautions:
    cautions = Cautions()
    _, fp, fn = sweep(cases)
    area = 1 - float((np.diff(fp) * (fn[1:] + fn[:-1])).sum() / (2 * fp[-1] * fn[0]))
    if area < 0.5:
        cautions.add(
            f"{cases.meaning.direction} scores go with the negative class here (area under the ROC curve "
            f"{area:.2f}). Check the score's direction and the positive class.",
            "score_direction",
        )
    if faulty := [one for one in bins if one.miscalibrated]:
        worst = max(faulty, key=lambda one: abs(one.predicted - one.observed))
        cautions.add(
            f"the scores look like probabilities but are miscalibrated: of {worst.cases} cases given about "
            f"{worst.predicted:.2g}, a share of {worst.observed:.2g} is positive. The threshold does not rely on "
            "calibration, but do not read it or the scores as probabilities. True probabilities get this warning at "
            "most 1% of the time.",
            "miscalibrated",
        )
    return cautions
