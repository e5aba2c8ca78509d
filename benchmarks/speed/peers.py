"""TorchCP and MAPIE, given logits with no model in the way."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from mapie.classification import SplitConformalClassifier
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin


def _torchcp(module: str) -> Any:
    """Import one module unchanged, but not the two `__init__` files that load torchvision, transformers and more."""
    if "torchcp" not in sys.modules:
        found = importlib.util.find_spec("torchcp")
        assert found and found.origin, "run `make bench`, which installs the peers"
        for name in ("torchcp", "torchcp.classification"):
            sys.modules[name] = ModuleType(name)
            sys.modules[name].__path__ = [str(Path(found.origin).parents[1].joinpath(*name.split(".")))]
    return importlib.import_module(f"torchcp.classification.{module}")


def torchcp_step(logits: np.ndarray, teacher: np.ndarray, score: str) -> Callable[[torch.Tensor], object]:
    """From a (1, actions) tensor to the set as a mask. Not randomised, like ours, which is also its quicker way."""
    torch.set_num_threads(1)
    scorer = _torchcp("score.aps").APS(randomized=False) if score == "aps" else _torchcp("score.lac").LAC()
    predictor = _torchcp("predictor.split").SplitPredictor(scorer)
    predictor.calculate_threshold(torch.from_numpy(logits), torch.from_numpy(teacher), 0.1)
    return predictor.predict_with_logits


class _Softmax(ClassifierMixin, BaseEstimator):
    """A fitted classifier whose inputs are its logits."""

    def __init__(self, actions: int) -> None:
        self.actions = actions
        self.classes_, self.n_features_in_ = np.arange(actions), actions

    def fit(self, logits: np.ndarray, teacher: np.ndarray) -> "_Softmax":
        return self

    def predict_proba(self, logits: np.ndarray) -> np.ndarray:
        return softmax(logits, axis=1)

    def predict(self, logits: np.ndarray) -> np.ndarray:
        return logits.argmax(axis=1)


def mapie_calibrated(logits: np.ndarray, teacher: np.ndarray, score: str) -> Any:
    name = {"thr": "lac", "aps": "aps"}[score]
    model = SplitConformalClassifier(_Softmax(logits.shape[1]), 0.9, name, prefit=True, random_state=0)
    return model.conformalize(logits, teacher)
