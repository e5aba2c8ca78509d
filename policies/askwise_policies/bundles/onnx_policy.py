"""A policy that is nothing but ONNX models and a manifest."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from askwise.errors import InputError, warn
from askwise_policies.bundles.inputs import INSTRUCTION_SOURCES, STEP_SOURCES, InputEncoder
from askwise_policies.bundles.manifest import MANIFEST, ImageSpec, Manifest, ModelSpec, StateSpec, fingerprint
from askwise_policies.bundles.probes import INSTRUCTIONS, extreme_observations
from askwise_policies.bundles.sessions import Device, Session
from askwise_policies.bundles.tensorrt import MOST_CANDIDATES, Engine, cache_folder, without_tf32
from askwise_policies.bundles.tokenizer import load_tokenizer
from askwise_policies.observation import Observation
from askwise_policies.policy import Inference, Policy

# Tensors with a batch of one. Those of an episode that runs alone stay on the device between steps.
_State = dict[str, Any]


class OnnxPolicy(Policy):
    """A policy that ONNX Runtime runs from a bundle's files.

    Args:
        bundle: The bundle's folder.
        manifest: Its manifest.
        device: What runs the models.
        threads: The CPU threads that they may use.
        trace: A folder for ONNX Runtime's trace, which says where each node ran.
    """

    def __init__(
        self, bundle: Path, manifest: Manifest, device: Device = "auto", threads: int = 1, trace: Path | None = None
    ) -> None:
        assert manifest.step
        self._manifest, self._where = manifest, bundle / MANIFEST
        tokenizer = load_tokenizer(bundle, manifest.tokenizer) if manifest.tokenizer else None
        self._inputs = InputEncoder(tokenizer, manifest.images, manifest.feature_size, manifest.pad_candidates)
        self._reviewed, self._said_alone = {*INSTRUCTIONS}, False
        engines = OnnxPolicy(bundle, manifest, "cpu", threads)._engines(bundle) if device == "tensorrt" else [None] * 2
        self._step = Session(bundle / manifest.step.file, device, threads, engines[0], trace)
        self._encoder: Session | None = None
        self._encoded: list[str] = []
        if manifest.encoder:
            self._encoder = Session(bundle / manifest.encoder.file, self._step.device, threads, engines[1], trace)
            self._encoder_sources = self._wire(self._encoder, manifest.encoder, INSTRUCTION_SOURCES)
            self._encoded = self._encoder.outputs
        recurrent = [state.input for state in manifest.state]
        self._step_sources = self._wire(
            self._step, manifest.step, [*INSTRUCTION_SOURCES, *self._encoded, *recurrent, *STEP_SOURCES]
        )
        self._observed = [
            s for s in self._step_sources.values() if s not in (*INSTRUCTION_SOURCES, *self._encoded, *recurrent)
        ]
        self._carried = [source for source in self._step_sources.values() if source not in self._observed]
        self._outputs = [manifest.logits, *(state.output for state in manifest.state)]
        for kind, names, present in (
            ("output", self._outputs, self._step.outputs),
            ("input", recurrent, self._carried),
        ):
            for name in names:
                if name not in present:
                    raise InputError(
                        f"{self._where}: the step model has no {kind} {name!r}. It has {', '.join(present)}."
                    )
        self.sessions = [self._step, *([self._encoder] if self._encoder else [])]
        self.provider = self._step.provider
        self.precision = "+".join(dict.fromkeys(session.precision for session in self.sessions))
        declared = {source: self._step.input_shapes[name] for name, source in self._step_sources.items()}
        self._axes = {state.input: self._batch_axis(state, declared[state.input]) for state in manifest.state}
        self._pictures = [
            name
            for name, source in self._step_sources.items()
            if source in self._observed and (source == "rgb" or source.endswith("_images"))
        ]
        self._batches = device != "tensorrt" and self._takes_batches()  # one engine then serves rollouts and robot
        for seen in extreme_observations(manifest, MOST_CANDIDATES) if device == "tensorrt" else ():
            self.infer(self.reset(INSTRUCTIONS[0]), seen)

    def _batch_axis(self, state: StateSpec, declared: list[Any]) -> int:
        """torch's LSTM and GRU have the layers first. The batch is where the manifest's shape leaves a gap."""
        fits = [
            axis
            for axis in range(len(declared) if len(declared) == len(state.shape) + 1 else 0)
            if all(
                size == ours or not isinstance(size, int)
                for size, ours in zip(declared, (*state.shape[:axis], 1, *state.shape[axis:]), strict=True)
            )
        ]
        if declared and not fits:
            raise InputError(
                f"{self._where}: the state {state.input!r} has the shape {list(state.shape)}, and the model's input "
                f"{declared}. Give the model's shape without its batch axis, whose size must be free or 1."
            )
        return min(fits, key=lambda axis: isinstance(declared[axis], int), default=0)

    def _takes_batches(self) -> bool:
        """Not if it was exported with a fixed batch size, or if one episode's logits would depend on the others."""
        axes = {name: self._axes.get(source, 0) for name, source in self._step_sources.items()}
        sizes = [shape[axes[name]] for name, shape in self._step.input_shapes.items() if shape]
        sizes += [shape[0] for shape in self._encoder.input_shapes.values() if shape] if self._encoder else []
        return not any(isinstance(size, int) for size in sizes) and not any(s.scales_by_batch for s in self.sessions)

    def _engines(self, bundle: Path) -> list[Engine | None]:
        """For the step and the encoder, from the shapes that the smallest and the largest observation give."""
        cache = cache_folder(fingerprint(bundle), "exact" if without_tf32() else "tf32")
        state, text = self.reset(INSTRUCTIONS[0]), self._inputs.instructions(INSTRUCTIONS[:1])
        steps = [self._feed([state], [seen]) for seen in extreme_observations(self._manifest, MOST_CANDIDATES)]
        encodings = (
            [{name: text[source] for name, source in self._encoder_sources.items()}] * 2 if self._encoder else []
        )
        engines: list[Engine | None] = []
        for session, feeds in zip(self.sessions, (steps, encodings), strict=False):
            free = [name for name, shape in session.input_shapes.items() if not all(isinstance(n, int) for n in shape)]
            engines.append(Engine(cache, *({name: feed[name].shape for name in free} for feed in feeds)))
        return engines

    def check_instructions(self, instructions: Sequence[str]) -> None:
        self._report(instructions)
        if not self._reviewed.issuperset(instructions):
            self._reviewed = {*INSTRUCTIONS, *instructions}

    def _report(self, instructions: Sequence[str]) -> None:
        if self._inputs.tokenizer and not self._reviewed.issuperset(instructions):
            self._inputs.tokenizer.losses(instructions).raised()

    def _wire(self, session: Session, spec: ModelSpec, available: Collection[str]) -> dict[str, str]:
        """The source of each of a model's inputs."""
        if stray := set(spec.inputs) - set(session.input_shapes):
            raise InputError(
                f"{self._where}: {spec.file} has no input {min(stray)!r}. It has {', '.join(session.input_shapes)}."
            )
        sources = {name: spec.inputs.get(name, name) for name in session.input_shapes}
        for name, source in sources.items():
            if source not in available:
                raise InputError(
                    f"{self._where}: nothing feeds the input {name!r} of {spec.file}. "
                    f"Under 'inputs', map it to one of: {', '.join(available)}."
                )
            builtin = source not in self._encoded and (source in STEP_SOURCES or source in INSTRUCTION_SOURCES)
            if builtin and (setting := self._inputs.missing_setting(source)):
                raise InputError(f"{self._where}: {spec.file} reads {source}, so the manifest needs '{setting}'.")
        return sources

    def reset(self, instruction: str) -> _State:
        return self.reset_batch([instruction])[0]

    def infer(self, state: _State, observation: Observation) -> Inference:
        return self.infer_batch([state], [observation])[0]

    def reset_batch(self, instructions: Sequence[str]) -> list[_State]:
        count = len(instructions)
        if count > 1 and not self._batches:
            if not self._said_alone and any(session.scales_by_batch for session in self.sessions):
                self._said_alone = True
                warn(
                    f"{self._where.parent}: is dynamically quantised, so a batch would change its logits. It runs one "
                    "episode at a time, as on the robot. Quantise it statically to run batches.",
                    "dynamic_quantisation",
                )
            return super().reset_batch(instructions)
        self._report(instructions)
        tensors: _State = self._inputs.instructions(instructions)
        if self._encoder:
            feed = {name: tensors[source] for name, source in self._encoder_sources.items()}
            tensors |= self._encoder.run(feed, self._encoded, self._encoded if count == 1 else ())
        for state in self._manifest.state:
            axis = self._axes[state.input]
            tensors[state.input] = np.zeros((*state.shape[:axis], count, *state.shape[axis:]), np.float32)
        return _rows({name: tensors[name] for name in self._carried}, count, self._axes)

    def _feed(self, states: Sequence[_State], observations: Sequence[Observation]) -> dict[str, Any]:
        tensors = self._inputs.observations(observations, self._observed)
        for name in self._carried:
            tensors[name] = states[0][name] if len(states) == 1 else _stack(states, name, self._axes.get(name, 0))
        feed = {name: tensors[source] for name, source in self._step_sources.items()}
        for name in self._pictures:
            assert self._manifest.images
            feed[name] = _as_declared(
                feed[name], self._step.input_shapes[name], self._step.types[name], self._manifest.images
            )
        return feed

    def infer_batch(self, states: Sequence[_State], observations: Sequence[Observation]) -> list[Inference]:
        count = len(states)
        if count > 1 and not self._batches:
            return super().infer_batch(states, observations)
        feed = self._feed(states, observations)
        outputs = self._step.run(feed, self._outputs, self._outputs[1:] if count == 1 else ())
        logits, widest = outputs[self._manifest.logits], max(len(seen.candidates) for seen in observations)
        if logits.ndim != 2 or len(logits) != count or logits.shape[1] not in (widest, self._manifest.pad_candidates):
            raise InputError(
                f"{self._step.path}: gave logits of shape {logits.shape} for {count} observations of up to "
                f"{widest} candidates. It must give (batch, candidates)."
            )
        updates = _rows({state.input: outputs[state.output] for state in self._manifest.state}, count, self._axes)
        return [
            Inference(row[: len(seen.candidates)], state | update)
            for row, seen, state, update in zip(logits, observations, states, updates, strict=True)
        ]


def _as_declared(pictures: np.ndarray, shape: list[Any], dtype: str, spec: ImageSpec) -> np.ndarray:
    """A model that normalises pictures itself takes bytes, and often with the channels last."""
    if np.dtype(dtype).kind in "iu" and spec.mean == (0, 0, 0) and spec.std == (1, 1, 1):
        pictures = pictures * 255
    return (
        np.moveaxis(pictures, -3, -1)
        if len(shape) > 3 and shape[-1] == 3 != shape[-3] and spec.width != 3
        else pictures
    )


def _rows(tensors: _State, count: int, axes: Mapping[str, int]) -> list[_State]:
    if count == 1:
        return [tensors]
    rows: list[_State] = [{} for _ in range(count)]
    for name, value in tensors.items():
        axis = axes.get(name, 0)
        if value.shape[axis : axis + 1] != (count,):
            raise InputError(
                f"the tensor {name!r} has shape {value.shape}; its axis {axis} must be the batch of {count}."
            )
        for row, part in zip(rows, np.moveaxis(np.expand_dims(value, axis + 1), axis, 0), strict=True):
            row[name] = part
    return rows


def _stack(states: Sequence[_State], name: str, axis: int) -> np.ndarray:
    return np.concatenate(
        [value if isinstance(value := state[name], np.ndarray) else value.numpy() for state in states], axis
    )
