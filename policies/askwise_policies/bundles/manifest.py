"""`manifest.json`: how observations become a bundle's model inputs. docs/policies.md is the reference."""

import hashlib
import math
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_serializer, model_validator

from askwise.errors import InputError
from askwise.io import limits
from askwise.io.files import Record, SavedFile
from askwise_policies.remote.specs import LanguageModelSpec, LightnavSpec, NavilaSpec, RemoteSpec

MANIFEST = "manifest.json"
_SERVERS = {"remote": 2, "language_model": 2, "lightnav": 3, "navila": 3}  # with the version that brought each key


def _inside_bundle(name: str) -> str:
    path = PurePosixPath(name)
    if not name or "\0" in name or len(name.encode()) > 255 or path.is_absolute() or ".." in path.parts:
        raise ValueError(f"{name!r} must be a path inside the bundle")
    return name


BundleFile = Annotated[str, AfterValidator(_inside_bundle)]


class TokenizerSpec(Record):
    """How a bundle's text becomes tokens.

    With the kind `words`, the file holds `<pad>`, `<unk>`, and then one lower-case word a line. The kind `huggingface`
    needs the `tokenizers` extra. Text is padded or cut to the lengths. A warning counts cut instructions and unknown
    words.
    """

    kind: Literal["words", "huggingface"] = "words"
    file: BundleFile = "vocabulary.txt"
    instruction_length: int = Field(80, ge=1, le=limits.MAX_TOKENS)
    caption_length: int = Field(24, ge=1, le=limits.MAX_TOKENS)


class ImageSpec(Record):
    """How pictures are prepared: resized, scaled to 0..1 and standardised. Depth is divided by `max_depth`."""

    height: int = Field(ge=1, le=limits.MAX_INPUT_SIDE)
    width: int = Field(ge=1, le=limits.MAX_INPUT_SIDE)
    mean: tuple[float, float, float] = (0.0, 0.0, 0.0)
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (1.0, 1.0, 1.0)
    max_depth: PositiveFloat = 10.0


class ModelSpec(Record):
    """An ONNX file. `inputs` gives the source of each input that is not named after its source."""

    file: BundleFile
    inputs: dict[str, str] = Field(default_factory=dict)


class StateSpec(Record):
    """A tensor that the step model hands to itself. It starts as zeros; `shape` omits the batch axis."""

    input: str
    output: str
    shape: tuple[PositiveInt, ...] = Field(max_length=16)


class Manifest(SavedFile):
    """What a bundle's `manifest.json` holds: the model or the server to run, and what it is fed."""

    newest: ClassVar[int] = 3
    format: str = "askwise.bundle"
    version: int = 1
    action_space: str = "graph"  # must equal the world's: graph, waypoints or vln-ce
    step: ModelSpec | None = None  # runs at every step
    encoder: ModelSpec | None = None  # runs once an episode on the instruction; its outputs become sources
    entry_point: str | None = None  # in place of `step`, a policy with code
    logits: str = "logits"  # the name of the (batch, candidates) output
    state: tuple[StateSpec, ...] = ()
    tokenizer: TokenizerSpec | None = None
    images: ImageSpec | None = None
    feature_size: int | None = Field(None, ge=1, le=limits.MAX_FEATURES)  # the length of a view's feature vector
    pad_candidates: int | None = Field(None, ge=1, le=limits.MAX_ACTIONS)  # always pad to this many
    training_scenes: tuple[str, ...] = ()  # calibrating on these gives a warning
    remote: RemoteSpec | None = None  # in place of `step`, from version 2
    language_model: LanguageModelSpec | None = None  # likewise
    lightnav: LightnavSpec | None = None  # in place of `step`, from version 3
    navila: NavilaSpec | None = None  # likewise

    @model_serializer(mode="wrap")
    def _in_its_version(self, dump: Any) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if self.version >= _SERVERS.get(key, 1)}

    @model_validator(mode="after")
    def _one_way_to_run(self) -> "Manifest":
        if sum(getattr(self, key) is not None for key in ("step", "entry_point", *_SERVERS)) != 1:
            raise ValueError(
                "give either 'step' (an ONNX model) or 'entry_point' (a Policy class) or 'remote' (a policy's server) "
                "or 'language_model' or 'lightnav' or 'navila'"
            )
        for key, since in _SERVERS.items():
            if getattr(self, key) and self.version < since:
                raise ValueError(f"{key!r} needs 'version': {since}")
        if (self.lightnav or self.navila) and self.action_space not in ("vln-ce", "waypoints"):
            raise ValueError("this model drives by its camera, so 'action_space' must be 'vln-ce' or 'waypoints'")
        if self.language_model and self.language_model.pictures != "none" and not self.images:
            raise ValueError("a language model that is shown pictures needs 'images', with their height and width")
        inputs, outputs = {state.input for state in self.state}, {self.logits, *(state.output for state in self.state)}
        if len(inputs) < len(self.state) or len(outputs) <= len(self.state):
            raise ValueError("each state needs an input and an output of its own, and no output may be the logits")
        if sum(math.prod(state.shape) for state in self.state) > limits.MAX_TENSOR:
            raise ValueError(f"the state holds more than {limits.MAX_TENSOR:,} numbers, which is the limit")
        return self


def fingerprint(bundle: Path) -> str:
    """Return a SHA-256 over every file in the folder `bundle`, since ONNX weights may lie in files that no key names.

    Hidden files, Markdown and `__pycache__` are left out: they come and go without changing the model.
    """
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(bundle) for path in bundle.rglob("*") if path.is_file()):
        if name.suffix == ".md" or any(part.startswith((".", "__pycache__")) for part in name.parts):
            continue
        try:
            with (bundle / name).open("rb") as stream:
                digest.update(f"{name.as_posix()}\0{(bundle / name).stat().st_size}\0".encode())
                while block := stream.read(1 << 20):
                    digest.update(block)
        except OSError as error:
            raise InputError(f"{bundle / name}: cannot be read: {error.strerror}.") from None
    return f"sha256:{digest.hexdigest()}"
