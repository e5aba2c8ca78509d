"""A torch module as a policy bundle."""

import copy
import inspect
import logging
import re
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from askwise.errors import InputError, import_extra
from askwise.io.files import PathLike, cannot_write, validate, write_text
from askwise_policies.bundles.check import check_bundle
from askwise_policies.bundles.inputs import STEP_SOURCES, InputEncoder
from askwise_policies.bundles.loading import load_policy
from askwise_policies.bundles.manifest import MANIFEST, Manifest, ModelSpec
from askwise_policies.bundles.probes import INSTRUCTIONS, probe_episodes
from askwise_policies.bundles.tokenizer import load_tokenizer

_Tensors = dict[str, torch.Tensor]


def export_bundle(
    module: torch.nn.Module,
    bundle: PathLike,
    *,
    vocabulary: Sequence[str] | None = None,
    tokenizer_file: PathLike | None = None,
    instruction_length: int = 80,
    caption_length: int = 24,
    state: Mapping[str, Sequence[int]] | None = None,
    images: Mapping[str, Any] | None = None,
    feature_size: int | None = None,
    pad_candidates: int | None = None,
    action_space: str = "graph",
    training_scenes: Iterable[str] = (),
) -> None:
    """Export a torch module as a policy bundle. The folder appears only once ONNX has been seen to match torch.

    Args:
        module: The model. Each argument of its `forward` is named after a source (docs/policies.md), a key of `state`,
            or a key of the dictionary that its optional `encode` method returns once an episode. `forward` returns the
            logits, or the logits and a dictionary of the next state. The module is left as it is: one that is on a GPU
            or in bfloat16 is exported from a copy on the CPU, in float32.
        bundle: The folder to write.
        vocabulary: The words that the model reads, starting with <pad> and <unk>.
        tokenizer_file: A Hugging Face tokenizer.json, in place of `vocabulary`.
        instruction_length: The tokens to which an instruction is padded or cut.
        caption_length: The tokens to which a caption is padded or cut.
        state: The name and the shape, without the batch axis, of each tensor that `forward` hands to its next step.
        images: For a model that reads pictures, their `height` and `width`, and optionally `mean`, `std`, `max_depth`.
        feature_size: For a model that reads features, the length of a view's vector.
        pad_candidates: For a model that takes a fixed number of candidates, that number.
        action_space: The kind of candidates that it takes: "graph", "waypoints" or "vln-ce".
        training_scenes: The scenes that it was trained in. Calibrating in them gives a warning.
    """
    import_extra("onnxscript", "train")
    target = Path(bundle).resolve()
    if target.exists() and not (target.is_dir() and ((target / MANIFEST).is_file() or not any(target.iterdir()))):
        raise InputError(f"{bundle}: exists and is not a bundle. Choose a new folder.")
    text = {"instruction_length": instruction_length, "caption_length": caption_length}
    text_file = {"kind": "huggingface", "file": "tokenizer.json"} if tokenizer_file else {}
    settings = {
        "action_space": action_space,
        "step": {"file": "step.onnx"},
        "encoder": {"file": "encoder.onnx"} if hasattr(module, "encode") else None,
        "state": [{"input": name, "output": f"next_{name}", "shape": shape} for name, shape in (state or {}).items()],
        "tokenizer": text | text_file if vocabulary or tokenizer_file else None,
        "images": images,
        "feature_size": feature_size,
        "pad_candidates": pad_candidates,
        "training_scenes": sorted(training_scenes),
    }
    manifest = validate(Manifest, settings, "export_bundle")
    modes = [(part, part.training) for part in module.modules()]
    with cannot_write(bundle):
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch:
            draft = Path(scratch) / "new"
            manifest.save(draft / MANIFEST)
            if tokenizer_file:
                shutil.copyfile(tokenizer_file, draft / "tokenizer.json")
            elif vocabulary:
                write_text(draft / "vocabulary.txt", "\n".join(vocabulary) + "\n")
            try:
                _export_portably(module.eval(), draft, manifest)
            finally:
                for part, training in modes:
                    part.training = training
            _move_into_place(draft, target, Path(scratch) / "old")


def _move_into_place(draft: Path, target: Path, aside: Path) -> None:
    """Files of an earlier bundle that the new one does not replace are the user's, and stay."""
    if target.exists():
        replaced = {path.name for path in draft.iterdir()}
        shutil.copytree(
            target, draft, dirs_exist_ok=True, ignore=lambda folder, _: replaced if Path(folder) == target else ()
        )
        target.rename(aside)
    draft.rename(target)


def _on_cpu(module: torch.nn.Module, widened: tuple[torch.dtype, ...]) -> torch.nn.Module:
    """A copy if any tensor must change. Each is copied straight to the CPU, as a GPU may have no room for a second."""
    changed: dict[int, Any] = {}
    for part in module.modules():
        for tensor in (*part.parameters(recurse=False), *part.buffers(recurse=False), *vars(part).values()):
            if isinstance(tensor, torch.Tensor) and (tensor.device.type != "cpu" or tensor.dtype in widened):
                moved = tensor.detach().to("cpu", torch.float32 if tensor.dtype in widened else tensor.dtype)
                changed[id(tensor)] = (
                    torch.nn.Parameter(moved, False) if isinstance(tensor, torch.nn.Parameter) else moved
                )
    return copy.deepcopy(module, changed) if changed else module


def _export_portably(module: torch.nn.Module, draft: Path, manifest: Manifest) -> None:
    """float16 is kept where the module casts its own inputs, which come as float32."""
    tried = None
    for widened in ((torch.bfloat16,), (torch.bfloat16, torch.float16)):
        if tried is not None and not any(one.dtype == torch.float16 for one in module.parameters()):
            break
        try:
            return _export_models(_on_cpu(module, widened), draft, manifest)
        except (RuntimeError, AssertionError) as error:
            if not re.search("dtype|Half|BFloat16|device|CUDA", str(error)):
                raise
            tried = error
    raise InputError(
        f"the module does not run on the CPU with float32 inputs ({tried}). Let it take its type and device from its "
        "weights, as in `x.to(self.weight)`, and name neither."
    ) from tried


class _Flat(torch.nn.Module):
    """A method with keyword arguments and dict results, as the flat tuples that ONNX has."""

    def __init__(self, module: torch.nn.Module, call: Callable[[_Tensors], _Tensors], names: list[str]) -> None:
        super().__init__()
        self.module, self._call, self._names = module, call, names

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self._call(dict(zip(self._names, tensors, strict=True))).values())


def _arguments(method: Callable[..., Any], available: _Tensors) -> _Tensors:
    parameters = inspect.signature(method).parameters
    for name, parameter in parameters.items():
        if name not in available and parameter.default is inspect.Parameter.empty:
            raise InputError(
                f"nothing feeds the argument {name!r} of {method.__name__}. With these settings it can take: "
                f"{', '.join(available)}. Text needs a vocabulary, pictures need images, features need feature_size."
            )
    return {name: available[name] for name in parameters if name in available}


@torch.no_grad()
def _export_models(module: Any, draft: Path, manifest: Manifest) -> None:
    tokenizer = load_tokenizer(draft, manifest.tokenizer) if manifest.tokenizer else None
    inputs = InputEncoder(tokenizer, manifest.images, manifest.feature_size, manifest.pad_candidates)
    sources = [source for source in STEP_SOURCES if not inputs.missing_setting(source)]

    def step(arguments: _Tensors) -> _Tensors:
        result = module(**arguments)
        logits, following = result if isinstance(result, tuple) else (result, {})
        if not isinstance(following, dict) or set(following) != {state.input for state in manifest.state}:
            raise InputError("forward must return the logits, and with `state` also a dict that has its keys.")
        return {manifest.logits: logits} | {state.output: following[state.input] for state in manifest.state}

    carried = {name: torch.from_numpy(value) for name, value in inputs.instructions(INSTRUCTIONS).items()}
    if manifest.encoder:
        arguments = _arguments(module.encode, carried)
        if not isinstance(encoded := module.encode(**arguments), dict):
            raise InputError("encode must return a dict from names to tensors.")
        _trace(module, lambda given: module.encode(**given), arguments, draft, manifest.encoder, manifest)
        carried |= encoded
    carried |= {state.input: torch.zeros(len(INSTRUCTIONS), *state.shape) for state in manifest.state}

    episodes, expected = probe_episodes(manifest), []
    for batch in episodes:
        observed = {name: torch.from_numpy(value) for name, value in inputs.observations(batch, sources).items()}
        arguments = _arguments(module.forward, observed | carried)
        outputs = step(arguments)
        expected.append(outputs[manifest.logits].float().numpy())
        carried |= {state.input: outputs[state.output].clone() for state in manifest.state}
    assert manifest.step
    _trace(module, step, arguments, draft, manifest.step, manifest)

    policy = load_policy(draft, "cpu")
    states = policy.reset_batch(INSTRUCTIONS)
    for batch, wanted in zip(episodes, expected, strict=True):
        results = policy.infer_batch(states, batch)
        states = [result.state for result in results]
        for result, row, seen in zip(results, wanted, batch, strict=True):
            if not np.allclose(result.logits, row[: len(seen.candidates)], rtol=1e-3, atol=1e-3):
                raise InputError(f"the exported model gives {result.logits} where torch gives {row}.")
    check_bundle(draft, "cpu", repeats=1)


def _trace(
    module: torch.nn.Module,
    call: Callable[[_Tensors], _Tensors],
    arguments: _Tensors,
    draft: Path,
    spec: ModelSpec,
    manifest: Manifest,
) -> None:
    varying = {"view"} if manifest.pad_candidates or manifest.action_space == "vln-ce" else {"view", "candidate"}
    shapes = tuple(
        dict.fromkeys(
            (0, 1) if name in STEP_SOURCES and STEP_SOURCES[name][0] in varying else (0,), torch.export.Dim.AUTO
        )
        for name in arguments
    )
    log = logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch's own deprecations; the result is compared with torch
            program = torch.onnx.export(
                _Flat(module, call, list(arguments)).eval(),
                tuple(arguments.values()),
                input_names=list(arguments),
                output_names=list(call(arguments)),
                dynamic_shapes=(shapes,),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise InputError(f"torch cannot export {spec.file}: {error.__cause__ or error}") from error
    finally:
        log.setLevel(level)
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of the machine that exported it
    program.model.graph.metadata_props.clear()
    program.save(draft / spec.file)
