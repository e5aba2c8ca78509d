"""A concept model built by hand, so that its answers are known and no training is needed."""

import hashlib

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from askwise.concepts import ConceptModel
from askwise.concepts.description import Concept, Description, Expert
from askwise.concepts.expressions import apply, concept

A, B = concept("a"), concept("b")


def by_hand(first=(), second=(), classes=()):
    """Inputs x, z and side give a = 2x and b = z. Expert 0, a + b, has side < 0, and expert 1, a/b, the rest."""
    weights = {"concepts": [[2, 0], [0, 1], [0, 0]], "selector": [[0, 0], [0, 0], [-1, 1]]}
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["inputs", f"to_{name}"], [name]) for name in weights],
        "by hand",
        [helper.make_tensor_value_info("inputs", TensorProto.FLOAT, ["rows", 3])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", 2]) for name in weights],
        [numpy_helper.from_array(np.array(rows, np.float32), f"to_{name}") for name, rows in weights.items()],
    )
    network = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    description = Description(
        form="symbolic",
        operators=("add", "div"),
        target="y",
        classes=classes,
        input_shape=(3,),
        inputs=("x", "z", "side"),
        concepts=(Concept(name="a", binary=False), Concept(name="b", binary=False)),
        experts=(
            Expert(expressions=first or (apply("add", A, B),), share=0.25),
            Expert(expressions=second or (apply("div", A, B),), share=0.75),
        ),
        network_sha256=hashlib.sha256(network).hexdigest(),
    )
    return ConceptModel(description, network)
