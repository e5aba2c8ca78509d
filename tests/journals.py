"""Made-up journals for tests, from the episodes of samples.py."""

import numpy as np

from askwise.journal.entries import Decided, Ended, Executed, Labelled, Started

RULE = {"kind": "confidence", "doubt": 0.4}


def run_entries(episode, at=0.0, labelled=True, outcome="stopped", **info):
    """One run of a robot that asks under RULE. An audit's other steps are labelled, if `labelled`."""
    shared = {"run_id": f"run-{episode['episode']}", "at": float(at)}
    names = {key: episode[key] for key in ("episode", "scene", "route")}
    started = Started(**shared, **{"ask_rule": RULE, "max_steps": 15, **names, **info})
    entries = [started]
    for number, step in enumerate(episode["steps"]):
        weights, here = np.exp(step["logits"]), shared | {"observation_id": f"seen-{number}"}
        ask, best = (
            bool(started.ask_always or 1 - weights.max() / weights.sum() >= RULE["doubt"]),
            int(weights.argmax()),
        )
        entries.append(Decided(**here, step=number, logits=step["logits"], actions=[best], proposed=best, ask=ask))
        entries.append(Executed(**here, step=number, executed=step["teacher"] if ask else best, helped=ask))
        if started.audit and labelled and not ask:
            entries.append(Labelled(**here, teacher=[step["teacher"]]))
    return [*entries, Ended(**shared, steps=len(episode["steps"]), outcome=outcome, ask_always=started.ask_always)]


def all_entries(episodes, start=0, **options):
    return [entry for at, episode in enumerate(episodes, start) for entry in run_entries(episode, at, **options)]


def write_journal(folder, entries, name="steps"):
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.jsonl").write_text("".join(entry.model_dump_json() + "\n" for entry in entries))
    return folder


def harder(episodes, factor=0.25):
    """The same episodes for a policy that is less sure."""
    return [
        episode | {"steps": [step | {"logits": [factor * x for x in step["logits"]]} for step in episode["steps"]]}
        for episode in episodes
    ]
