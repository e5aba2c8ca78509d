"""A sentence encoder in ONNX, with which recall also matches orders that share a meaning and few words."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np

from askwise.errors import InputError, import_extra
from askwise.io.files import read_json
from askwise_policies.bundles.manifest import TokenizerSpec
from askwise_policies.bundles.sessions import Session
from askwise_policies.bundles.tokenizer import load_tokenizer

_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_MODELS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_INPUTS = {"input_ids", "attention_mask", "token_type_ids"}
_TOKENS = 128
# Models differ widely in how alike they find any two orders, so each is measured on these.
_UNRELATED = (
    "Go to the kitchen and fill the kettle.",
    "Wait by the printer on the third floor.",
    "Head to the garage.",
    "Bring the towels to the bathroom upstairs.",
    "Find the piano in the lounge and dust it.",
    "Drive to the loading bay.",
)


class Encoder(Protocol):
    """What recall needs of a sentence model."""

    name: str
    fingerprint: str  # changes whenever the vectors would
    baseline: float  # the cosine between orders for different places

    def encode(self, text: str) -> np.ndarray:
        """A float32 vector of length 1."""


class SentenceEncoder:
    """A sentence-transformers model that was exported to ONNX. It runs on the CPU.

    Args:
        model: A folder, or a name on Hugging Face, which is downloaded once and then read from the cache. It holds
            `tokenizer.json`, and `model_quantized.onnx` or `model.onnx`, at its top or under `onnx/`.
    """

    def __init__(self, model: str) -> None:
        self.name = model
        import_extra("tokenizers", "sentences")
        folder = Path(model).expanduser() if Path(model).expanduser().is_dir() else _from_the_hub(model)
        path = _model_in(folder)
        if path is None:
            raise InputError(
                f"{model}: is no sentence model in ONNX, which holds {_TOKENIZER} and onnx/model.onnx. "
                "Name one that was exported, such as Xenova/all-MiniLM-L6-v2."
            )
        spec = TokenizerSpec(kind="huggingface", file=_TOKENIZER, instruction_length=_TOKENS, caption_length=1)
        self._tokenizer = load_tokenizer(folder, spec)
        self._session = Session(path, "cpu")
        if unknown := set(self._session.types) - _INPUTS:
            raise InputError(f"{path}: is no sentence encoder, as it wants the input {min(unknown)!r}.")
        pooling = read_json(folder / _POOLING) if (folder / _POOLING).is_file() else {}
        self._first_token = isinstance(pooling, dict) and bool(pooling.get("pooling_mode_cls_token"))
        probes = np.array([self.encode(text) for text in _UNRELATED])
        self.baseline = float((probes @ probes.T)[np.triu_indices(len(probes), 1)].mean())
        if not self.baseline < 0.99:
            raise InputError(f"{path}: gives every order the same vector, so it cannot tell them apart.")
        self.fingerprint = hashlib.sha256(probes.tobytes()).hexdigest()

    def encode(self, text: str) -> np.ndarray:
        """One order at a time, since a quantised model's result depends on the rest of its batch."""
        padded = self._tokenizer.instruction(text)
        ids = padded[None, : np.flatnonzero(padded != self._tokenizer.pad).max(initial=0) + 1]
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        outputs = self._session.outputs
        name = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        vector = self._session.run(inputs, [name])[name][0].astype(np.float32)
        if vector.ndim == 2:
            vector = vector[0] if self._first_token else vector.mean(axis=0)
        return np.asarray(vector / max(np.linalg.norm(vector), 1e-12), np.float32)


def _model_in(folder: Path) -> Path | None:
    found = [folder / name for name in _MODELS if (folder / name).is_file()]
    return found[0] if found and (folder / _TOKENIZER).is_file() else None


def _from_the_hub(name: str) -> Path:
    """The cache is tried first, so that a robot starts without a network."""
    hub = import_extra("huggingface_hub", "sentences")
    try:
        cached = hub.try_to_load_from_cache(name, _TOKENIZER)
        if isinstance(cached, str) and _model_in(Path(cached).parent):
            return Path(cached).parent
        folder = Path(hub.hf_hub_download(name, _TOKENIZER)).parent
        for file in (_POOLING, *_MODELS):
            with suppress(hub.errors.EntryNotFoundError):
                if _model_in(folder) is None:
                    hub.hf_hub_download(name, file)
    except Exception as error:  # its errors share no base class
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"the sentence model {name!r} is not a folder, and cannot be had from Hugging Face ({cause}) "
            "Check the name and the network, or leave it out to match words alone."
        ) from None
    return folder
