"""A fitted model: its files, and its predictions. It needs neither torch nor pyoperon."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from askwise.concepts.data import ConceptData
from askwise.concepts.description import Description
from askwise.concepts.expressions import Expression
from askwise.errors import InputError, import_extra
from askwise.io.files import PathLike, atomic_write, open_bytes, read_whole

DESCRIPTION, NETWORK = "model.json", "network.onnx"
_BATCH = 1024


@dataclass(frozen=True)
class Predictions:
    """What a concept model says about a batch of inputs. Each array has one row for each input.

    Attributes:
        predicted: The predicted concepts, before corrections.
        concepts: The concepts that the formulas were given, after corrections.
        experts: The chosen expert, or -1 where the input was unusable.
        values: The target, or the index of the likeliest class. It is NaN where the row is invalid.
        probabilities: Each class's probability. A regression has no columns here.
        faults: Why a row is invalid, or "" where it is valid.
    """

    predicted: np.ndarray
    concepts: np.ndarray
    experts: np.ndarray
    values: np.ndarray
    probabilities: np.ndarray
    faults: np.ndarray

    @property
    def valid(self) -> np.ndarray:
        """Which rows have a result."""
        return self.faults == ""

    @property
    def scores(self) -> np.ndarray:
        """One number for each row, or NaN where it is invalid.

        It is a regression's value, the second of two classes' probability, or else the likeliest class's probability.
        """
        if (classes := self.probabilities.shape[1]) > 2:
            return self.probabilities.max(axis=1)
        return self.probabilities[:, 1] if classes else self.values


class ConceptModel:
    """A fitted concept model. Get one from `fit_concepts` or from `load`.

    Args:
        description: Its concepts and formulas.
        network: The ONNX network that predicts the concepts and selects the expert.
        source: What an error calls the network.
    """

    def __init__(self, description: Description, network: bytes, source: PathLike = "the model") -> None:
        self.description, self.network = description, network
        self.concept_names = tuple(known.name for known in description.concepts)
        runtime = import_extra("onnxruntime", "cpu")
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            self._session = runtime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
            outputs = self._run(np.zeros((1, *description.input_shape), np.float32))
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError(f"{source}: ONNX Runtime cannot run it: {error}") from None
        if [output.shape[1] for output in outputs] != [len(description.concepts), len(description.experts)]:
            raise InputError(f"{source}: has another number of concepts or experts than {DESCRIPTION} lists.")

    @classmethod
    def load(cls, folder: PathLike) -> "ConceptModel":
        """Read the model that was saved in `folder`."""
        description, path = Description.load(Path(folder) / DESCRIPTION), Path(folder) / NETWORK
        with open_bytes(path) as stream:
            network = read_whole(stream, path)
        if hashlib.sha256(network).hexdigest() != description.network_sha256:
            raise InputError(f"{path}: is not the network that {DESCRIPTION} was saved with. Copy the folder again.")
        return cls(description, network, path)

    def save(self, folder: PathLike) -> None:
        """Write `model.json` and `network.onnx` into `folder`."""
        with atomic_write(Path(folder) / NETWORK) as stream:
            stream.write(self.network)
        self.description.save(Path(folder) / DESCRIPTION)

    @property
    def complexity(self) -> int:
        """The number of nodes in all of its formulas."""
        return sum(expert.complexity for expert in self.description.experts)

    @property
    def expressions(self) -> list[str]:
        """Its formulas as text, expert by expert, and class by class within an expert."""
        return [str(expression) for expert in self.description.experts for expression in expert.expressions]

    def _run(self, inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(["concepts", "selector"], {"inputs": inputs})

    def encode(self, inputs: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The predicted concepts and the chosen expert, for each row of `inputs`."""
        rows, shape, names = np.asarray(inputs), self.description.input_shape, self.description.inputs
        if rows.ndim < 2 or not len(rows) or rows.shape[1:] not in (shape, (math.prod(shape),)):
            raise InputError(f"the model takes rows of shape {shape}, and the inputs have the shape {rows.shape}.")
        with np.errstate(over="ignore"):
            single = rows.reshape(-1, *shape).astype(np.float32)
        batches = [self._run(single[start : start + _BATCH]) for start in range(0, len(rows), _BATCH)]
        concepts, logits = (np.concatenate(parts).astype(float) for parts in zip(*batches, strict=True))
        for index, name in enumerate(self.concept_names):
            if name in names:
                concepts[:, index] = rows[:, names.index(name)]
        usable = np.isfinite(np.hstack([single.reshape(len(rows), -1), concepts, logits])).all(axis=1)
        return np.where(usable[:, None], concepts, np.nan), np.where(usable, logits.argmax(axis=1), -1)

    def _corrections(self, corrections: Mapping[str, ArrayLike], rows: int) -> np.ndarray:
        table = np.full((rows, len(self.concept_names)), np.nan)
        for name, given in corrections.items():
            if name not in self.concept_names:
                raise InputError(f"the model has no concept '{name}'. It has {', '.join(self.concept_names)}.")
            index, values = self.concept_names.index(name), np.asarray(given, dtype=float)
            if values.shape not in ((), (rows,)) or np.isinf(values).any():
                raise InputError(f"correct '{name}' with one finite number, or with one for each row.")
            if self.description.concepts[index].binary and ((values < 0) | (values > 1)).any():
                raise InputError(f"'{name}' is a binary concept. Correct it with a value from 0 to 1.")
            table[:, index] = values
        return table

    def predict(self, inputs: ArrayLike, corrections: Mapping[str, ArrayLike] | None = None) -> Predictions:
        """Predict each row of `inputs`.

        `corrections` gives true values by a concept's name: one value, or one for each row with NaN where the
        prediction stands. The selector reads the inputs, so a correction changes the expert only if that concept is
        itself an input.
        """
        predicted, experts = self.encode(inputs)
        wanted = self._corrections(corrections or {}, len(experts))
        corrected, names, classes = ~np.isnan(wanted), self.description.inputs, self.description.classes
        if given := [name for name in corrections or () if name in names]:
            changed = np.array(inputs, dtype=float)
            for name in given:
                index = self.concept_names.index(name)
                np.copyto(changed[:, names.index(name)], wanted[:, index], where=corrected[:, index])
            experts = np.where(experts < 0, experts, self.encode(changed)[1])
        concepts = np.where(corrected, wanted, predicted)
        faults = np.full(len(concepts), "", dtype=object)
        faults[experts < 0] = "the input is not finite, or too large for the network"
        outputs = np.full((len(concepts), len(self.description.experts[0].expressions)), np.nan)
        for number in np.unique(experts[experts >= 0]):
            rows = experts == number
            causes, expressions = faults[rows], self.description.experts[number].expressions
            outputs[rows] = evaluate_all(expressions, self.concept_names, concepts[rows], causes)
            faults[rows] = causes
        if not classes:
            return Predictions(predicted, concepts, experts, outputs[:, 0], outputs[:, :0], faults)
        logits = np.hstack([np.zeros_like(outputs), outputs]) if len(classes) == 2 else outputs
        with np.errstate(over="ignore"):
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        labels = np.where(faults == "", logits.argmax(axis=1), np.nan)
        return Predictions(predicted, concepts, experts, labels, odds / odds.sum(axis=1, keepdims=True), faults)

    def check(self, data: ConceptData) -> None:
        """Raise `InputError` unless `data` has the model's inputs, concepts and classes, in its order."""
        known = self.description
        other_inputs = known.inputs and data.input_names not in ((), known.inputs)
        if other_inputs or (data.concept_names, data.classes) != (self.concept_names, known.classes):
            raise InputError("the data must have the model's inputs, concepts and classes, in its order.")

    def misses(self, data: ConceptData, corrected: float = 0.0, seed: int = 0) -> np.ndarray:
        """The absolute error on each row of `data`. In a classification it is 1 for a wrong class, and otherwise 0.

        `corrected` is the share of the concepts that are first set to their true values, drawn with `seed`. An invalid
        result counts as a wrong class, or as an infinite error.
        """
        self.check(data)
        chosen = np.random.default_rng(seed).random(data.concepts.shape) < corrected
        corrections = dict(zip(data.concept_names, np.where(chosen, data.concepts, np.nan).T, strict=True))
        values = self.predict(data.inputs, corrections if corrected else None).values
        if self.description.classes:
            return (values != data.target).astype(float)
        return np.where(np.isnan(values), np.inf, np.abs(values - data.target))

    def error(self, data: ConceptData, corrected: float = 0.0, seed: int = 0) -> float:
        """The mean of `misses` on `data`, with the same `corrected` and `seed`."""
        return float(self.misses(data, corrected, seed).mean())


def evaluate_all(
    expressions: Sequence[Expression], names: Sequence[str], concepts: np.ndarray, faults: np.ndarray | None = None
) -> np.ndarray:
    """Evaluate expressions on rows of concepts. The result has one column for each expression."""
    columns = dict(zip(names, concepts.T, strict=True))
    return np.column_stack([expression.evaluate(columns, faults) for expression in expressions])
