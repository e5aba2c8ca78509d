"""A trained follower on disk: NumPy arrays and JSON in one .npz, so that loading runs no code."""

from dataclasses import dataclass

import numpy as np
import torch
from pydantic import Field

from askwise.errors import InputError
from askwise.io import limits
from askwise.io.archives import open_arrays
from askwise.io.files import PathLike, SavedFile, atomic_write
from askwise.io.json_syntax import parse_json
from askwise_policies.bundles.manifest import TokenizerSpec
from askwise_policies.export import export_bundle
from askwise_policies.follower.model import Follower


class Settings(SavedFile):
    """What a checkpoint holds beside its weights: all that is needed to rebuild and export the model."""

    format: str = "askwise.follower"
    version: int = 1
    vocabulary: tuple[str, ...]
    tokenizer: TokenizerSpec
    feature_size: int | None = Field(ge=1, le=limits.MAX_FEATURES)
    action_space: str
    training_scenes: tuple[str, ...]


@dataclass(frozen=True)
class Checkpoint:
    """A follower, as `askwise policy train` saves it.

    Attributes:
        settings: Its vocabulary, its inputs and the scenes that it was trained in.
        model: The network.
    """

    settings: Settings
    model: Follower

    @classmethod
    def untrained(cls, settings: Settings) -> "Checkpoint":
        """Return a follower with these `settings` and random weights."""
        return cls(settings, Follower(len(settings.vocabulary), settings.feature_size).eval())

    @classmethod
    def load(cls, path: PathLike) -> "Checkpoint":
        """Read the checkpoint at `path`."""
        try:
            with open_arrays(path) as arrays:
                checkpoint = cls.untrained(
                    Settings.parse(parse_json(arrays["settings"].tobytes().decode(), path), path)
                )
                weights = {name: torch.from_numpy(arrays[name]) for name in arrays if name != "settings"}
            checkpoint.model.load_state_dict(weights)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{path}: is not a checkpoint from `askwise policy train` ({error}).") from None
        return checkpoint

    def save(self, path: PathLike) -> None:
        """Write the checkpoint to `path`, whole or not at all."""
        arrays = {name: value.numpy() for name, value in self.model.state_dict().items()}
        arrays["settings"] = np.frombuffer(self.settings.model_dump_json().encode(), dtype=np.uint8)
        with atomic_write(path) as stream:
            np.savez(stream, **arrays)

    def export(self, bundle: PathLike) -> None:
        """Write the follower as an ONNX bundle, into the folder `bundle`."""
        settings = self.settings
        export_bundle(
            self.model,
            bundle,
            vocabulary=settings.vocabulary,
            instruction_length=settings.tokenizer.instruction_length,
            caption_length=settings.tokenizer.caption_length,
            state=self.model.state_shapes(settings.tokenizer.instruction_length),
            feature_size=settings.feature_size,
            action_space=settings.action_space,
            training_scenes=settings.training_scenes,
        )
