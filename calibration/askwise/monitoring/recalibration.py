"""A new calibration from the audited episodes of a journal."""

import time
import warnings
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from askwise.conditions import Conditions
from askwise.conformal.calibration import Calibration
from askwise.conformal.evaluation import evaluate
from askwise.conformal.fitting import calibrate
from askwise.conformal.quantile import check_alpha
from askwise.errors import AskwiseWarning, Caution, Cautions, InputError
from askwise.io.files import PathLike
from askwise.journal.episodes import FieldEpisode
from askwise.journal.index import JournalIndex
from askwise.rollouts.data import Rollouts, Span
from askwise.rollouts.from_journal import field_record, known_through_first_wrong_step, open_field_log, scores_infinity
from askwise.rollouts.records import from_records

_QUIET = 900.0  # seconds without an entry after which an episode that others followed is taken to have died
_NAMED = 5
# Until the policy is first wrong, an answer of one step is the policy's own action, whatever made the robot ask.
_AS_IF_ALONE = {"driver": "policy", "teacher": "person", "tau": None, "ask_rule": None, "steered": None}


@dataclass(frozen=True)
class Standing:
    """One calibration, replayed over the finished audits. The rates are None if there are none."""

    alpha: float
    threshold: float
    ask_rule: str
    guarantee: str  # its kind
    episode_coverage: float | None = None
    mean_set_size: float | None = None
    ask_rate: float | None = None


@dataclass(frozen=True)
class Recalibration:
    """A new calibration, with how it and the old one do on the audits."""

    calibration: Calibration
    episodes: int  # the audits used
    unfinished: int  # those of them that score infinity
    left_out: int  # audits driven in another way than the latest
    old: Standing
    new: Standing  # on the episodes that made it, so its coverage is no test


def recalibrate(
    old: Calibration,
    journal: PathLike,
    alpha: float | None = None,
    *,
    since: datetime | None = None,
    scene: str | None = None,
    seed: int = 0,
) -> Recalibration:
    """Calibrate with `old`'s method and delta on the audits that were driven as the latest one was.

    If a rule decided when to ask, the new file keeps that rule, frozen: only the sets change. If the robot asked
    at every step, the audits are the teacher's episodes, and the new file asks at tau 1, unless the robot was
    steered: it then keeps `old`'s rule and ladder, so that steering goes on from where it is.

    A file with the helped span keeps that span and its rule. No rule changes the steps through the policy's first
    wrong one, so there the new threshold also moves the asks, unless operators could point.
    """
    check_alpha(old.alpha if alpha is None else alpha)
    with open_field_log(journal) as index:
        return _recalibrate(old, journal, index, alpha, since, scene, seed)


class _Audit(NamedTuple):
    """What is kept in memory of one audit. Its steps are read again when they are needed."""

    run_id: str
    episode: str
    conditions: Conditions
    running: bool
    unfinished: bool
    none_right: bool
    unlabelled: int
    steered: bool

    @classmethod
    def of(cls, episode: FieldEpisode, latest_start: float, span: Span) -> "_Audit":
        conditions, unfinished = episode.conditions, scores_infinity(episode)
        if span == "helped" and conditions.answers != "place" and not conditions.proposals:
            conditions = conditions.model_copy(update=_AS_IF_ALONE)
            unfinished = not known_through_first_wrong_step(episode)
        return cls(
            run_id=episode.info.run_id,
            episode=episode.info.episode,
            conditions=conditions,
            running=_under_way(episode, latest_start),
            unfinished=unfinished,
            none_right=any(step.teacher == [] for step in episode.steps),
            unlabelled=episode.unlabelled if episode.whole else 0,
            steered=bool(episode.conditioned and episode.conditioned.conditions.steered),
        )


def _recalibrate(
    old: Calibration,
    journal: PathLike,
    index: JournalIndex,
    alpha: float | None,
    since: datetime | None,
    scene: str | None,
    seed: int,
) -> Recalibration:
    latest_start = index.count()[2] or 0.0
    audited = (episode for episode in index.episodes(audited=True) if _wanted(episode, since, scene))
    wanted = [_Audit.of(episode, latest_start, old.span) for episode in audited]
    running = [one for one in wanted if one.running]
    audits = [one for one in wanted if not one.running]
    if running and not audits:
        raise InputError(f"{journal}: its only audited episodes are still running ({_named(running)}). Let them end.")
    if not audits:
        raise InputError(
            f"{journal}: holds no audited episodes{' of that time and scene' if since or scene else ''}. "
            "Set the navigator's audit_share above 0, then label those episodes in the console."
        )
    conditions = audits[-1].conditions
    if conditions.driver == "assisted" and conditions.ask_rule is None:
        raise InputError(f"{journal}: does not record the rule by which the robot asked, so it cannot be kept frozen.")
    used = [episode for episode in audits if episode.conditions == conditions]
    unfinished = [episode.unfinished for episode in used]
    cautions = Cautions()
    if running:
        cautions.add(f"{len(running)} audits are still running, and are left out: {_named(running)}.", "running_audits")
    if hopeless := [episode for episode in used if episode.none_right]:
        cautions.add(
            f'{len(hopeless)} audits have a step labelled "None is right", and count as misses: {_named(hopeless)}. '
            "If that was a slip, reopen the audit in the console.",
            "no_right_action",
        )
    if len(used) < len(audits):
        cautions.add(
            f"{len(audits) - len(used)} audits are left out: their policy, step limit or way of asking was not "
            "the latest one's.",
            "other_audits",
        )
    if any(unfinished):
        cautions.add(
            f"{sum(unfinished)} of {len(used)} audits are unfinished and score infinity, which makes the sets larger. "
            f"{sum(episode.unlabelled for episode in used)} steps await a label in the console. "
            f"They are {_named([episode for episode in used if episode.unfinished])}.",
            "unfinished_audits",
        )

    def rollouts(episodes: list[_Audit]) -> Rollouts:
        records = (
            (f"episode {one.run_id}", field_record(index.episode(one.run_id), conditions, one.unfinished))
            for one in episodes
        )
        return from_records(records, journal)

    method = old.method
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", AskwiseWarning)
        new = calibrate(
            rollouts(used),
            old.alpha if alpha is None else alpha,
            unit="route" if old.unit == "route" else "episode",
            span=old.span,
            delta=old.delta,
            score=method.score,
            weight=method.weight,
            raps_penalty=method.raps_penalty,
            raps_free_ranks=method.raps_free_ranks,
            seed=seed,
        )
    # Unfinished audits are written as missing and masked teachers, and the warning above has said what they are.
    codes = {str(one.message): getattr(one.message, "code", "") for one in caught}
    said = ("unlabelled", "masked_teacher") if any(unfinished) else ("masked_teacher",) if hopeless else ()
    cautions += [Caution(text, codes[text]) for text in new.warnings if codes[text] not in said]
    new = new.model_copy(update={"warnings": cautions.raised()})
    steered = conditions.driver == "teacher" and (audits[-1].steered or not old.sample.scores)
    if steered or conditions.driver == "policy":
        new = new.model_copy(update={"ask_rule": old.ask_rule, "ladder": old.ladder})
    finished = [episode for episode, open_ended in zip(used, unfinished, strict=True) if not open_ended]
    sample = rollouts(finished) if finished else None
    return Recalibration(
        new, len(used), sum(unfinished), len(audits) - len(used), _standing(old, sample), _standing(new, sample)
    )


def _wanted(episode: FieldEpisode, since: datetime | None, scene: str | None) -> bool:
    info = episode.info
    never_decided = episode.whole and not episode.decided  # it has no set that could miss
    return (
        info.audit and not never_decided and scene in (None, info.scene) and (not since or info.at >= since.timestamp())
    )


def _under_way(episode: FieldEpisode, latest_start: float) -> bool:
    """An episode with no end is running if none has begun since its last entry, or that entry is recent."""
    last = max(entry.at for entry in (episode.info, *episode.decided.values(), *episode.executed.values()))
    return episode.ended is None and (last >= latest_start or 0 <= time.time() - last < _QUIET)


def _named(episodes: list[_Audit]) -> str:
    """Name these audits as the console lists them."""
    names = [f"{one.episode or 'episode'} (id {one.run_id[:8]})" for one in episodes[:_NAMED]]
    return ", ".join(names) + (f" and {len(episodes) - _NAMED} more" if len(episodes) > _NAMED else "")


def _standing(calibration: Calibration, sample: Rollouts | None) -> Standing:
    fixed = (calibration.alpha, calibration.threshold, calibration.ask_rule.describe(), calibration.guarantee.kind)
    if sample is None:
        return Standing(*fixed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AskwiseWarning)  # that this is no fair test, which the caller says
        result = evaluate(calibration, sample, allow_other_policy=True)
    return Standing(*fixed, result.episode_coverage, result.mean_set_size, result.ask_rate)
