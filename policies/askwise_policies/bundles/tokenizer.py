"""Text to token ids of a fixed length."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from askwise.errors import Cautions, InputError, import_extra
from askwise.io.files import open_text, read_json, read_lines
from askwise.io.text import as_name
from askwise_policies.bundles.manifest import TokenizerSpec

RESERVED = ("<pad>", "<unk>")
_WORD = re.compile(r"[^\W_]+|[.,]")
_ASCII_GAPS = bytes(code if chr(code).isalnum() or chr(code) in ".," else 32 for code in range(256))
_UNKNOWN_SHARE = 0.1  # of the words. Any real text has a few


def _marks(text: str) -> str:
    """Vowel signs, accents and joiners. They belong to their word, though Python's `\\w` leaves them out."""
    return "".join(sorted(c for c in set(text) if c in "\u200c\u200d" or unicodedata.category(c)[0] == "M"))


def split_words(text: str) -> list[str]:
    """Return the lower-case words, full stops and commas of `text`."""
    if text.isascii() or not (marks := _marks(plain := as_name(text).lower())):
        return _split_at_marks(text)
    return re.findall(rf"[^\W_](?:[^\W_]|[{marks}])*|[.,]", plain)


def _split_at_marks(text: str) -> list[str]:
    """Also for a vocabulary without marks, which Askwise 0.1 made of the pieces between them."""
    if text.isascii():  # the same words, several times quicker
        return text.lower().encode().translate(_ASCII_GAPS).decode().replace(".", " . ").replace(",", " , ").split()
    return _WORD.findall(as_name(text).lower())


def build_vocabulary(texts: Iterable[str], min_count: int = 1) -> list[str]:
    """Return <pad>, <unk>, and then the words that `texts` hold at least `min_count` times, the commonest first."""
    counts = Counter(word for text in texts for word in split_words(text))
    kept = [word for word, count in counts.items() if count >= min_count]
    return [*RESERVED, *sorted(kept, key=lambda word: (-counts[word], word))]


class Tokenizer:
    """Turns text into the ids of its lower-case words, full stops and commas. Id 0 pads, and 1 is any unknown word.

    Args:
        vocabulary: The words, in the order of their ids.
        spec: The lengths of an instruction and of a caption.
    """

    pad, unknown = 0, 1

    def __init__(self, vocabulary: Sequence[str], spec: TokenizerSpec) -> None:
        self.spec = spec
        self._ids = {word: index for index, word in enumerate(vocabulary)}
        self._split = split_words if _marks("".join(vocabulary)) else _split_at_marks
        self.caption = lru_cache(maxsize=1 << 17)(self._caption)  # a world repeats its captions

    def _instruction_ids(self, text: str) -> list[int]:
        return [self._ids.get(word, 1) for word in self._split(text)] or [1]

    def _uncut_ids(self, text: str) -> list[int]:
        return self._instruction_ids(text)

    def losses(self, instructions: Sequence[str]) -> Cautions:
        """Return warnings of what the model would not be given of these `instructions`."""
        encoded, limit, cautions = [*map(self._uncut_ids, instructions)], self.spec.instruction_length, Cautions()
        if cut := [len(ids) for ids in encoded if len(ids) > limit]:
            cautions.add(
                f"{len(cut)} of {len(encoded)} instructions are cut to {limit} of up to {max(cut)} tokens, so the "
                "policy does not see their ends. The limit is the bundle's instruction_length.",
                "cut_instructions",
            )
        unknown, total = [ids.count(self.unknown) for ids in encoded], sum(map(len, encoded))
        if sum(unknown) > _UNKNOWN_SHARE * total:
            worst = instructions[unknown.index(max(unknown))]
            cautions.add(
                f"{sum(unknown)} of the {total} words in {len(encoded)} instructions are unknown to the policy, as in "
                f"{worst[:80]!r}. Check that its vocabulary is for this language and these places.",
                "unknown_words",
            )
        return cautions

    def _caption_ids(self, text: str) -> list[int]:
        return list(dict.fromkeys(filter(None, map(self._ids.get, self._split(text)))))  # no word has id 0

    def _padded(self, ids: list[int], length: int) -> np.ndarray:
        return np.array(ids[:length] + [self.pad] * (length - len(ids)), dtype=np.int64)

    def instruction(self, text: str) -> np.ndarray:
        """Return the ids of the instruction `text`, padded or cut."""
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
            settings = (content | {"padding": None, "truncation": limit} for limit in (truncation, None))
            both = [tokenizers.Tokenizer.from_str(json.dumps(one)) for one in settings]
            self._backend, self._uncut = (t.compile() if hasattr(t, "compile") else t for t in both)  # from 1.0
            ids = self._backend.get_vocab()
            self.pad = (content.get("padding") or {}).get("pad_id", ids.get("[PAD]", ids.get("<pad>", 0)))
            self.unknown = ids.get(content["model"].get("unk_token"), content["model"].get("unk_id"))
        except Exception as error:  # the library raises bare Exception
            raise InputError(f"{path}: is not a readable tokenizer.json: {error}") from None

    def _instruction_ids(self, text: str) -> list[int]:
        return self._backend.encode(text).ids

    def _uncut_ids(self, text: str) -> list[int]:
        return self._uncut.encode(text).ids

    def _caption_ids(self, text: str) -> list[int]:
        return self._backend.encode(text, add_special_tokens=False).ids


def load_tokenizer(bundle: Path, spec: TokenizerSpec) -> Tokenizer:
    """Load the tokenizer that `spec` names from the folder `bundle`."""
    path = bundle / spec.file
    if spec.kind == "huggingface":
        return _HuggingFaceTokenizer(path, spec)
    with open_text(path) as stream:
        vocabulary = [as_name(line) for _, line in read_lines(stream, path)]
    if tuple(vocabulary[:2]) != RESERVED:
        raise InputError(f"{path}: the first two lines must be <pad> and <unk>, then one word a line.")
    return Tokenizer(vocabulary, spec)
