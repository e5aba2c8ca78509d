"""python -m benchmarks.concepts.own_policy TABLE: does a concept model tell wrong steps better than confidence?

The table comes from `askwise concepts steps`. Half of its buildings fit the model, and the others judge it.
"""

import argparse
import json
from pathlib import Path

import torch
from sklearn.metrics import roc_auc_score

from askwise.concepts import fit_concepts, read_concept_data
from benchmarks.concepts.navigation import STEPS, corrected, lead

_CONCEPTS = ("near_goal", "passed_goal", "strayed", "just_erred", "cue_stops", "cue_returns", "doubt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+")
    torch.set_num_threads(1)
    for table in parser.parse_args().tables:
        train, test = read_concept_data(table, _CONCEPTS, "wrong", ["doubt", "cue_*"], group="scene").split(0.5)
        model = fit_concepts(train, 2, steps=STEPS)
        model.save(table.with_suffix(""))
        found, doubt = model.predict(test.inputs).scores, test.concepts[:, -1]
        scores = {"concepts": found, "confidence": doubt, "concepts_corrected": corrected(model, test, 1.0)}
        result = {"table": str(table), "train": len(train), "test": len(test), "wrong": test.target.mean()}
        result |= {name: round(float(roc_auc_score(test.target, values)), 3) for name, values in scores.items()}
        print(json.dumps(result | {"concepts_minus_confidence": lead(test, found, doubt)}), flush=True)


if __name__ == "__main__":
    main()
