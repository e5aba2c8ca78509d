"""Text to token ids of a fixed length."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from askwise.errors import InputError, import_extra
from askwise.io.files import open_text, read_json, read_lines
from askwise.io.text import as_name
from askwise_policies.bundles.manifest import TokenizerSpec

RESERVED = ("<pad>", "<unk>")
_WORD = re.compile(r"[^\W_]+|[.,]")


def split_words(text: str) -> list[str]:
    return _WORD.findall(as_name(text).lower())


def build_vocabulary(texts: Iterable[str], min_count: int = 1) -> list[str]:
    """Padding, the unknown word, then the words of `texts` from most to least frequent."""
    counts = Counter(word for text in texts for word in split_words(text))
    kept = [word for word, count in counts.items() if count >= min_count]
    return [*RESERVED, *sorted(kept, key=lambda word: (-counts[word], word))]


class Tokenizer:
    """Lower-case words, full stops and commas. Id 0 pads and id 1 is any unknown word."""

    pad = 0

    def __init__(self, vocabulary: Sequence[str], spec: TokenizerSpec) -> None:
        self.spec = spec
        self._ids = {word: index for index, word in enumerate(vocabulary)}
        self.caption = lru_cache(maxsize=1 << 17)(self._caption)  # a world repeats its captions

    def _instruction_ids(self, text: str) -> list[int]:
        return [self._ids.get(word, 1) for word in split_words(text)] or [1]

    def _caption_ids(self, text: str) -> list[int]:
        return list(dict.fromkeys(filter(None, map(self._ids.get, split_words(text)))))  # no word has id 0

    def _padded(self, ids: list[int], length: int) -> np.ndarray:
        return np.array(ids[:length] + [self.pad] * (length - len(ids)), dtype=np.int64)

    def instruction(self, text: str) -> np.ndarray:
        return self._padded(self._instruction_ids(text), self.spec.instruction_length)

    def _caption(self, text: str) -> np.ndarray:
        """A caption is a bag of words: each known one once."""
        return self._padded(self._caption_ids(text), self.spec.caption_length)


class _HuggingFaceTokenizer(Tokenizer):
    def __init__(self, path: Path, spec: TokenizerSpec) -> None:
        super().__init__((), spec)
        tokenizers = import_extra("tokenizers", "tokenizers")
        content = read_json(path)
        # Truncating in the library keeps the closing special token.
        truncation = {
            "max_length": spec.instruction_length,
            "strategy": "LongestFirst",
            "direction": "Right",
            "stride": 0,
        }
        try:
            loaded = tokenizers.Tokenizer.from_str(json.dumps(content | {"padding": None, "truncation": truncation}))
            self._backend = loaded.compile() if hasattr(loaded, "compile") else loaded  # from tokenizers 1.0
            ids = self._backend.get_vocab()
            self.pad = (content.get("padding") or {}).get("pad_id", ids.get("[PAD]", ids.get("<pad>", 0)))
        except Exception as error:  # the library raises bare Exception
            raise InputError(f"{path}: is not a readable tokenizer.json: {error}") from None

    def _instruction_ids(self, text: str) -> list[int]:
        return self._backend.encode(text).ids

    def _caption_ids(self, text: str) -> list[int]:
        return self._backend.encode(text, add_special_tokens=False).ids


def load_tokenizer(bundle: Path, spec: TokenizerSpec) -> Tokenizer:
    path = bundle / spec.file
    if spec.kind == "huggingface":
        return _HuggingFaceTokenizer(path, spec)
    with open_text(path) as stream:
        vocabulary = [as_name(line) for _, line in read_lines(stream, path)]
    if tuple(vocabulary[:2]) != RESERVED:
        raise InputError(f"{path}: the first two lines must be <pad> and <unk>, then one word a line.")
    return Tokenizer(vocabulary, spec)
