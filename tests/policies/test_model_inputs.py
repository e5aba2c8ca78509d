"""A model is fed what its maker meant, or a warning counts what was lost."""

import json

import numpy as np
import pytest
import torch
from onnx import parser, save

from askwise import AskwiseWarning, InputError
from askwise_policies import STOP, Candidate, Observation, Pose, load_policy
from askwise_policies.bundles.check import check_bundle
from askwise_policies.bundles.manifest import TokenizerSpec
from askwise_policies.bundles.tokenizer import Tokenizer, build_vocabulary, load_tokenizer, split_words
from askwise_policies.export import export_bundle

FOUR = (*(Candidate(str(n), "move", (Pose(n + 0.5),)) for n in range(3)), STOP)


def bundle(folder, graph, **manifest):
    save(parser.parse_model(f'<ir_version: 9, opset_import: ["" : 17]> g {graph}'), folder / "m.onnx")
    content = {"format": "askwise.bundle", "version": 1, "action_space": "vln-ce", "step": {"file": "m.onnx"}}
    (folder / "manifest.json").write_text(json.dumps(content | manifest))
    return folder


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("std", [1, 1 / 255])
@pytest.mark.parametrize(("shape", "axes"), [("B,3,2,5", "2,3"), ("B,2,5,3", "1,2")])
def test_a_model_that_takes_bytes_is_given_bytes(tmp_path, shape, axes, std):
    graph = f"""(uint8[{shape}] rgb) => (float[B,3] logits) {{
        x = Cast<to = 1>(rgb)
        logits = ReduceMean<axes = [{axes}], keepdims = 0>(x) }}"""
    policy = load_policy(bundle(tmp_path, graph, images={"height": 2, "width": 5, "std": [std] * 3}))
    seen = Observation(FOUR[1:], rgb=np.full((8, 8, 3), (204, 102, 51), np.uint8))
    assert policy.infer(policy.reset("Go."), seen).logits.tolist() == [204, 102, 51]


def test_values_that_a_type_cannot_hold_are_counted(tmp_path):
    graph = """(int32[B,K,4] candidate_poses) => (float[B,K] logits) {
        x = Cast<to = 1>(candidate_poses)
        logits = ReduceMax<axes = [2], keepdims = 0>(x) }"""
    policy = load_policy(bundle(tmp_path, graph))
    with pytest.warns(AskwiseWarning, match="int32, which cannot hold 3 of the 16 values.*0.5 becomes 0"):
        policy.infer(policy.reset("Go."), Observation(FOUR))


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_a_state_with_the_layers_first_runs_alone_and_in_batches(tmp_path, layers):
    graph = f"""(float[{layers},B,4] h, float[B,4] previous_pose) => (float[B,4] logits, float[{layers},B,4] g) {{
        g = Add(h, previous_pose)
        axes = Constant<value = int64[1] {{0}}>()
        logits = ReduceSum<keepdims = 0>(g, axes) }}"""
    policy = load_policy(bundle(tmp_path, graph, state=[{"input": "h", "output": "g", "shape": [layers, 4]}]))
    states, seen = policy.reset_batch("abc"), [Observation(FOUR, previous=move) for move in FOUR[:3]]
    for step in (1, 2):
        results = policy.infer_batch(states, seen)
        states = [result.state for result in results]
        assert [result.logits[0] for result in results] == [step * layers * x for x in (0.5, 1.5, 2.5)]
    check_bundle(tmp_path, repeats=1)
    with pytest.raises(InputError, match="without its batch axis"):
        load_policy(bundle(tmp_path, graph, state=[{"input": "h", "output": "g", "shape": [5, 7]}]))


def test_a_dynamically_quantised_model_runs_as_on_the_robot(tmp_path):
    graph = """(float[B,K,4] candidate_poses) => (float[B,K] logits) {
        q, scale, zero = DynamicQuantizeLinear(candidate_poses)
        x = DequantizeLinear(q, scale, zero)
        logits = ReduceMax<axes = [2], keepdims = 0>(x) }"""
    policy = load_policy(bundle(tmp_path, graph))
    seen = [Observation(FOUR), Observation((Candidate("far", "far", (Pose(300),)), STOP))]
    with pytest.warns(AskwiseWarning, match="dynamically quantised.*one episode at a time"):
        together = policy.infer_batch(policy.reset_batch("ab"), seen)[0].logits
    assert together.tolist() == policy.infer(policy.reset("a"), seen[0]).logits.tolist()
    assert together == pytest.approx([0.5, 1.5, 2.5, 0], abs=0.01) and policy.precision == "int8"


def test_ascii_text_is_split_as_any_other():
    for code in range(128):
        text = f"Go{chr(code)}2.5 m,left"
        assert [*split_words(text), "é"] == split_words(f"{text} é")


def test_words_keep_their_vowel_signs():
    texts = ["बाएं मुड़ें", "ఎడమవైపు తిరగండి", "Café."]
    vocabulary = build_vocabulary(texts)
    assert len(vocabulary) == 8 and {"बाएं", "ఎడమవైపు", "café"} < {*vocabulary}
    assert Tokenizer(vocabulary, TokenizerSpec()).instruction("बाएं")[:2].tolist() == [vocabulary.index("बाएं"), 0]
    pieces = Tokenizer(["<pad>", "<unk>", "ब", "ए"], TokenizerSpec())  # as the first release built them
    assert pieces.instruction("बाएं")[:3].tolist() == [2, 3, 0]


@pytest.mark.parametrize("kind", ["words", "huggingface"])
def test_cut_instructions_and_unknown_words_are_counted(tmp_path, kind):
    words = ["<pad>", "<unk>", "go", "left"]
    model = {"type": "WordLevel", "vocab": {word: n for n, word in enumerate(words)}, "unk_token": "<unk>"}
    described = {"version": "1.0", "model": model, "pre_tokenizer": {"type": "Whitespace"}}
    (tmp_path / "t").write_text("\n".join(words) if kind == "words" else json.dumps(described))
    tokenizer = load_tokenizer(tmp_path, TokenizerSpec(kind=kind, file="t", instruction_length=4))
    cut, unknown = tokenizer.losses(["go go go go go left", "geh links", "go left"])
    assert "1 of 3 instructions are cut to 4 of up to 6" in cut and "2 of the 10 words" in unknown and "geh" in unknown
    assert not tokenizer.losses(["go go go left"])


def test_a_run_warns_once_of_all_its_cut_instructions(askwise, tmp_path):
    graph = """(int64[B,3] instruction_tokens, float[B,K,4] candidate_poses) => (float[B,K] logits) {
        logits = ReduceMax<axes = [2], keepdims = 0>(candidate_poses) }"""
    bundle(tmp_path, graph, action_space="graph", tokenizer={"instruction_length": 3})
    (tmp_path / "vocabulary.txt").write_text("<pad>\n<unk>\n")
    said = askwise("rollout", "--policy", tmp_path, "--houses", 2, "--batch-size", 3, "--max-steps", 1).err
    assert said.count("are cut") == said.count("10 of 10 instructions are cut to 3") == 1
    policy = load_policy(tmp_path)
    with pytest.warns(AskwiseWarning) as caught:  # as on the robot
        policy.reset("Go to the far kitchen.")
    assert [one.message.code for one in caught] == ["cut_instructions", "unknown_words"]


class Bert(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.segments, self.move = torch.nn.Embedding(3, 8), torch.nn.Embedding(2, 8), torch.nn.Linear(4, 8)

    def forward(self, instruction_tokens, token_type_ids, candidate_poses):
        meaning = (self.words(instruction_tokens) + self.segments(token_type_ids)).mean(1)
        return (self.move(candidate_poses) * meaning[:, None]).sum(-1)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_half_precision_module_with_segments_is_exported_and_left_as_it_was(tmp_path, dtype):
    torch.manual_seed(0)
    module = Bert().to(dtype)
    export_bundle(module, tmp_path / "b", vocabulary=["<pad>", "<unk>", "go"], instruction_length=2)
    assert module.move.weight.dtype == dtype and module.training
    policy, poses = load_policy(tmp_path / "b"), torch.tensor([[[0.5, 0, 0, 0], [0, 0, 0, 0]]])
    expected = module.float()(torch.tensor([[2, 0]]), torch.tensor([[0, 0]]), poses)[0].tolist()
    assert policy.infer(policy.reset("go"), Observation((FOUR[0], STOP))).logits == pytest.approx(expected, abs=1e-5)
