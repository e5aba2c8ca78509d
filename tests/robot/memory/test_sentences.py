import json
from contextlib import closing

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from askwise import InputError
from askwise_policies import Pose
from askwise_robot.memory.building import Memory
from askwise_robot.memory.places import Spot
from askwise_robot.memory.sentences import SentenceEncoder

WORDS = ["[PAD]", "[UNK]", "sofa", "couch", "kitchen", "printer", "garage", "bathroom", "piano", "bay"]


def tiny_model(folder, synonyms=True):
    """Each word has an axis of its own, but for "couch", which may share the sofa's."""
    table = np.eye(len(WORDS), dtype=np.float32)
    table[1] = 0
    table[3] = table[2] if synonyms else table[3]
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        "words",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "tokens"])],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, ["batch", "tokens", len(WORDS)])],
        [numpy_helper.from_array(table if synonyms else table[:, ::-1].copy(), "table")],
    )
    (folder / "onnx").mkdir(parents=True)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "onnx" / "model.onnx")
    vocabulary = {"type": "WordLevel", "vocab": {word: n for n, word in enumerate(WORDS)}, "unk_token": "[UNK]"}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": vocabulary}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return str(folder)


def test_a_synonym_is_offered_and_another_model_encodes_the_orders_again(tmp_path):
    def offered(encoder):
        with closing(Memory(tmp_path / "memory", encoder)) as memory:
            return [one.place for one in memory.recall("go to the couch").places]

    with closing(Memory(tmp_path / "memory")) as memory:
        memory.learn("one", "go to the kitchen", Spot(Pose()), chosen=True)
        memory.learn("two", "go to the sofa", Spot(Pose(9.0)), chosen=True)
    knowing = SentenceEncoder(tiny_model(tmp_path / "knowing"))
    ignorant = SentenceEncoder(tiny_model(tmp_path / "ignorant", synonyms=False))
    assert [offered(one) for one in (None, knowing, ignorant, knowing)] == [[], [2], [], [2]]


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(InputError, match="is no sentence model in ONNX"):
        SentenceEncoder(str(tmp_path))
    with pytest.raises(InputError, match="is not a folder, and cannot be had"):
        SentenceEncoder(str(tmp_path / "not" / "there"))


@pytest.mark.full
def test_the_recommended_model_finds_a_place_by_its_meaning():
    memory = Memory(None, SentenceEncoder("Xenova/all-MiniLM-L6-v2"))
    for number, text in enumerate(("go to the sofa", "go to the fridge", "go to the front door")):
        memory.learn(text, text, Spot(Pose(9.0 * number)), chosen=True)
    assert [memory.recall(text).places[0].place for text in ("go to the couch", "go to the refrigerator")] == [1, 2]
