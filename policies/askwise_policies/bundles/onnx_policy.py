"""A policy that is nothing but ONNX models and a manifest."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from askwise.errors import InputError
from askwise_policies.bundles.inputs import INSTRUCTION_SOURCES, STEP_SOURCES, InputEncoder
from askwise_policies.bundles.manifest import MANIFEST, Manifest, ModelSpec
from askwise_policies.bundles.sessions import Device, Session
from askwise_policies.bundles.tokenizer import load_tokenizer
from askwise_policies.observation import Observation
from askwise_policies.policy import Inference, Policy

# Tensors with a batch of one. Those of an episode that runs alone stay on the device between steps.
_State = dict[str, Any]


class OnnxPolicy(Policy):
    def __init__(self, bundle: Path, manifest: Manifest, device: Device = "auto", threads: int = 1) -> None:
        assert manifest.step
        self._manifest, self._where = manifest, bundle / MANIFEST
        tokenizer = load_tokenizer(bundle, manifest.tokenizer) if manifest.tokenizer else None
        self._inputs = InputEncoder(tokenizer, manifest.images, manifest.feature_size, manifest.pad_candidates)
        self._step = Session(bundle / manifest.step.file, device, threads)
        self.provider = self._step.provider
        self._encoder: Session | None = None
        self._encoded: list[str] = []
        if manifest.encoder:
            self._encoder = Session(bundle / manifest.encoder.file, self._step.device, threads)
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
        self._batches = self._step.batches and (self._encoder is None or self._encoder.batches)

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
            return super().reset_batch(instructions)
        tensors: _State = self._inputs.instructions(instructions)
        if self._encoder:
            feed = {name: tensors[source] for name, source in self._encoder_sources.items()}
            tensors |= self._encoder.run(feed, self._encoded, self._encoded if count == 1 else ())
        tensors |= {state.input: np.zeros((count, *state.shape), np.float32) for state in self._manifest.state}
        return _rows({name: tensors[name] for name in self._carried}, count)

    def infer_batch(self, states: Sequence[_State], observations: Sequence[Observation]) -> list[Inference]:
        count = len(states)
        if count > 1 and not self._batches:
            return super().infer_batch(states, observations)
        tensors = self._inputs.observations(observations, self._observed)
        tensors |= states[0] if count == 1 else {name: _stack(states, name) for name in self._carried}
        feed = {name: tensors[source] for name, source in self._step_sources.items()}
        outputs = self._step.run(feed, self._outputs, self._outputs[1:] if count == 1 else ())
        logits, widest = outputs[self._manifest.logits], max(len(seen.candidates) for seen in observations)
        if logits.ndim != 2 or len(logits) != count or logits.shape[1] not in (widest, self._manifest.pad_candidates):
            raise InputError(
                f"{self._step.path}: gave logits of shape {logits.shape} for {count} observations of up to "
                f"{widest} candidates. It must give (batch, candidates)."
            )
        updates = _rows({state.input: outputs[state.output] for state in self._manifest.state}, count)
        return [
            Inference(row[: len(seen.candidates)], state | update)
            for row, seen, state, update in zip(logits, observations, states, updates, strict=True)
        ]


def _rows(tensors: _State, count: int) -> list[_State]:
    if count == 1:
        return [tensors]
    for name, value in tensors.items():
        if value.shape[:1] != (count,):
            raise InputError(
                f"the tensor {name!r} has shape {value.shape}; its first axis must be the batch of {count}."
            )
    return [{name: value[row : row + 1] for name, value in tensors.items()} for row in range(count)]


def _stack(states: Sequence[_State], name: str) -> np.ndarray:
    return np.concatenate(
        [value if isinstance(value := state[name], np.ndarray) else value.numpy() for state in states]
    )
