"""MAWPS word problems: the selector reads the wording, and the numbers are the concepts."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from askwise.concepts.data import ConceptData
from askwise.concepts.expressions import ARITHMETIC
from askwise.io.tables import read_table
from benchmarks.concepts.tasks import Task

ENCODER = "Xenova/all-MiniLM-L6-v2"
_NUMBERS = ("n0", "n1", "n2")
_DRAWS = 8


def _embed(texts: list[str]) -> np.ndarray:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    content = json.loads(Path(hf_hub_download(ENCODER, "tokenizer.json")).read_text())
    loaded = Tokenizer.from_str(json.dumps(content | {"padding": None}))
    tokenizer: Any = loaded.compile() if hasattr(loaded, "compile") else loaded  # from tokenizers 1.0
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(ENCODER, "onnx/model_quantized.onnx"), options)
    vectors = []
    for text in texts:
        ids = np.array([tokenizer.encode(re.sub(r"number\d", "5", text)).ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors.append(session.run(None, feed)[0][0].mean(axis=0))
    stacked = np.array(vectors)
    return 20 * stacked / np.linalg.norm(stacked, axis=1, keepdims=True)


def _solve(prefix: list[str], numbers: np.ndarray) -> np.ndarray:
    word = prefix.pop(0)
    if op := {"+": "add", "-": "sub", "*": "mul", "/": "div"}.get(word):
        return ARITHMETIC[op](_solve(prefix, numbers), _solve(prefix, numbers))
    return numbers[:, int(word[6:])] if word.startswith("number") else np.full(len(numbers), float(word))


@cache
def _problems(folder: Path) -> tuple[ConceptData, np.ndarray]:
    """Those with up to three numbers, and their equations. A template is a wording without its numbers."""
    table = read_table(folder / "mawps.csv", ["Question", "Numbers", "Equation", "Answer"])
    numbers = [[float(word) for word in cell.split()] for cell in table.texts("Numbers")]
    kept = np.array([len(row) <= len(_NUMBERS) for row in numbers])
    concepts = np.array([[*row, 0, 0, 0][:3] for row in numbers])[kept]
    wordings = [" ".join(text.lower().split()) for text in table.texts("Question")]
    templates, groups = np.unique(np.array(wordings)[kept], return_inverse=True)
    vectors = _embed(templates.tolist())[groups]
    names = (*_NUMBERS, *(f"text_{index}" for index in range(vectors.shape[1])))
    answers = table.numbers("Answer")[kept]
    data = ConceptData(np.hstack([concepts, vectors]), concepts, answers, _NUMBERS, "answer", (), names, groups)
    return data, np.array(table.texts("Equation"))[kept]


class _Wording(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.2)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.dropout(inputs[:, len(_NUMBERS) :])


def mawps(seed: int, folder: Path) -> Task:
    """Each problem is posed several times, with numbers drawn from 1 to 9, so that its formula shows."""
    problems, equations = _problems(folder)
    assert problems.groups is not None
    rng = np.random.default_rng(seed)
    posed = problems.take(np.repeat(np.arange(len(problems)), _DRAWS))
    posed.inputs[:, :3] = posed.concepts[:] = rng.uniform(1, 9, posed.concepts.shape)
    for index, equation in enumerate(equations):
        rows = slice(index * _DRAWS, (index + 1) * _DRAWS)
        posed.target[rows] = _solve(equation.split(), posed.concepts[rows])
    train, test = posed.split(0.2, seed)
    original = problems.take(np.isin(problems.groups, np.asarray(test.groups)))
    return Task(train, test, {"experts": 8, "form": "symbolic", "effort": 0.3}, _Wording, 1500, original=original)
