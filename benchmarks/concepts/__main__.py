"""python -m benchmarks.concepts DATA_FOLDER [--tasks ...]: one JSON line for each task and seed, then the means."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from askwise.concepts.fitting import fit_concepts
from benchmarks.concepts import tasks
from benchmarks.concepts.black_box import black_box
from benchmarks.concepts.mawps import mawps

TASKS: dict[str, Callable[[int, Path], tasks.Task]] = {
    "pendulum": lambda seed, _: tasks.pendulum(seed),
    "dsprites": lambda seed, _: tasks.dsprites(seed),
    "mnist": tasks.mnist_arithmetic,
    "mawps": mawps,
    "attributes": lambda seed, _: tasks.attributes(seed),
    "withheld": lambda seed, _: tasks.attributes(seed, known=6),
}


def measure(task: tasks.Task, seed: int) -> dict[str, Any]:
    """Errors are mean absolute errors or shares misclassified, at each of `SHARES` of the concepts corrected."""
    torch.manual_seed(seed)
    train, test = task.train, task.test
    mixture = fit_concepts(train, **task.settings, encoder=task.encoder(), steps=task.steps, seed=seed)
    single = fit_concepts(train, 1, "linear", encoder=task.encoder(), steps=task.steps, seed=seed)
    # Where the concepts are given, the task's encoder hides them from the selector, and the MLP needs them.
    asked = np.concatenate([test.inputs, task.original.inputs]) if task.original else test.inputs
    answers = black_box(train, asked, None if train.input_names else task.encoder(), task.steps * 4 // 3)
    guesses = answers[: len(test)]
    misses = guesses.argmax(axis=1) != test.target if test.classes else np.abs(guesses - test.target)
    result: dict[str, Any] = {"mlp": float(misses.mean())}
    for name, model in (("mixture", mixture), ("single", single)):
        result[name] = [model.error(test, share, seed) for share in tasks.SHARES]
        result[f"{name}_complexity"] = model.complexity
    if original := task.original:
        own = {"mixture": mixture.predict(original.inputs).values, "single": single.predict(original.inputs).values}
        for name, values in (own | {"mlp": answers[len(test) :]}).items():
            result[f"{name}_solved"] = float(np.isclose(values, original.target, rtol=0.01).mean())
    shares = [[str(expert.expressions[0]), round(expert.share, 3)] for expert in mixture.description.experts]
    return result if test.classes else result | {"formulas": shares, "truths": task.truths}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="A folder with mnist_5k.csv.gz and mawps.csv.")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for name in arguments.tasks:
        results = []
        for seed in arguments.seeds:
            results.append(measure(TASKS[name](seed, arguments.data), seed))
            print(json.dumps({"task": name, "seed": seed} | results[-1]), flush=True)
        figures = [key for key in results[0] if key not in ("formulas", "truths")]
        means = {key: np.mean([result[key] for result in results], axis=0).round(4).tolist() for key in figures}
        print(json.dumps({"task": name, "seed": "mean"} | means), flush=True)


if __name__ == "__main__":
    main()
