"""python -m benchmarks.concepts.navigation TRAIN TEST: how well each score tells a wrong top action.

Both tables come from `askwise concepts steps`, with different splits.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from askwise.concepts import ConceptData, ConceptModel, fit_concepts, read_concept_data
from askwise.io.tables import read_table
from askwise_robot.step_cues import DEMO_CONCEPTS
from benchmarks.concepts.black_box import black_box
from benchmarks.concepts.tasks import SHARES

STEPS = 1500


def corrected(model: ConceptModel, test: ConceptData, share: float) -> np.ndarray:
    known = np.where(np.random.default_rng(0).random(test.concepts.shape) < share, test.concepts, np.nan)
    return model.predict(test.inputs, dict(zip(test.concept_names, known.T, strict=True))).scores


def lead(test: ConceptData, scores: np.ndarray, others: np.ndarray) -> list[float]:
    """A 95% interval for the difference in AUROC, from resampling houses."""
    houses, rng, leads = np.unique(np.asarray(test.groups), return_inverse=True)[1], np.random.default_rng(0), []
    for _ in range(300):
        weights = np.bincount(rng.integers(houses.max() + 1, size=houses.max() + 1), minlength=houses.max() + 1)[houses]
        leads.append(np.subtract(*(roc_auc_score(test.target, s, sample_weight=weights) for s in (scores, others))))
    return np.quantile(leads, (0.025, 0.975)).round(4).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs=2)
    paths, shipped = parser.parse_args().tables, ConceptModel.load(DEMO_CONCEPTS)
    torch.set_num_threads(1)
    names, inputs = shipped.concept_names, shipped.description.inputs
    train, test = (read_concept_data(path, names, "wrong", inputs, group="scene") for path in paths)
    assert not set(np.asarray(train.groups)) & set(np.asarray(test.groups)), "the tables share houses"
    found, asked = shipped.predict(test.inputs), read_table(paths[1], ["asked"]).flags("asked")
    doubt = test.inputs[:, inputs.index("doubt")]
    scores = {"shipped": [found.scores], "confidence": [doubt]}
    labelled = replace(train, concepts=train.concepts[:, train.binary], concept_names=names[: train.binary.sum()])
    for seed in range(3):
        torch.manual_seed(seed)
        scores.setdefault("mlp", []).append(black_box(train, test.inputs, None, STEPS * 5 // 4)[:, 1])
        for name, data, experts in (("mixture", train, 2), ("single", train, 1), ("without_doubt", labelled, 2)):
            model = fit_concepts(data, experts, steps=STEPS, seed=seed)
            scores.setdefault(name, []).append(model.predict(test.inputs).scores)

    def auroc(values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        return round(float(roc_auc_score(test.target[rows], values[rows])), 4)

    result = {
        "steps": {"train": len(train), "test": len(test), "asked": int(asked.sum()), "wrong": test.target.mean()},
        "auroc": {name: [auroc(values) for values in runs] for name, runs in scores.items()},
        "auroc_at_requests": {name: [auroc(values, asked) for values in runs] for name, runs in scores.items()},
        "shipped_minus_confidence": lead(test, found.scores, doubt),
        "shipped_minus_mlp": lead(test, found.scores, scores["mlp"][0]),
        "shipped_auroc_corrected": [auroc(corrected(shipped, test, share)) for share in SHARES],
        "shipped_error_corrected": [round(shipped.error(test, share), 4) for share in SHARES],
        "concept_auroc": {
            name: round(float(roc_auc_score(test.concepts[:, index], found.predicted[:, index])), 3)
            for index, name in enumerate(labelled.concept_names)
        },
    }
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
