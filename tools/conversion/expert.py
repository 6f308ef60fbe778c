"""Write SigLIP's image tower as a TFLite graph with no weights, which `aisled models fetch` fills in.

The graph is written operator by operator. A converter would fold each layer norm's scale into the next weights, which
spoils their quantisation, and would lose the names by which the weights are found.
"""

import math
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_app.inference.expert import GRID, LAYER_NORM_EPSILON, PATCH, WIDTH
from edge_app.inference.expert_weights import GAP_LIST, GAPS, GRAPH, Gap

LAYERS, HEADS, HIDDEN = 12, 12, 3072
TOKENS = GRID * GRID
ALIGNMENT = 64
"""Bytes. Vector loads want each weight to start on a cache line."""
FLOAT, INT8, INT32 = schema.TensorType.FLOAT32, schema.TensorType.INT8, schema.TensorType.INT32
OPERATOR_VERSIONS = {"FULLY_CONNECTED": 12}
"""The first version of each operator that does what we use, where it is not 1: here, a scale for each channel."""


class Graph:
    """A TFLite graph under construction. Tensors are known by their index, as in the file."""

    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self.operators: list[Any] = []
        self.operator_names: list[str] = []
        self.buffers: list[Any] = [schema.BufferT()]  # by convention, buffer 0 is empty

    def shape(self, tensor: int) -> list[int]:
        return list(self.tensors[tensor].shape)

    def tensor(self, shape: Sequence[int], kind: int = FLOAT, name: str = "", buffer: Any = None) -> int:
        tensor = schema.TensorT()
        tensor.shape, tensor.type, tensor.name, tensor.hasRank = list(shape), kind, name, True
        if buffer:
            tensor.buffer = len(self.buffers)
            self.buffers.append(buffer)
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def constant(self, values: Sequence[float], kind: int) -> int:
        buffer = schema.BufferT()
        buffer.data = np.array(values, np.int32 if kind == INT32 else np.float32).view(np.uint8)
        return self.tensor([len(values)], kind, buffer=buffer)

    def weight(self, name: str, shape: Sequence[int], kind: int = FLOAT) -> int:
        """A gap after the end of the graph, named as the checkpoint names what goes there."""
        buffer = schema.BufferT()
        buffer.size = math.prod(shape) * (1 if kind == INT8 else 4)
        index = self.tensor(shape, kind, f"vision_model.{name}", buffer)
        if kind == INT8:
            scales = self.tensors[index].quantization = schema.QuantizationParametersT()
            scales.scale, scales.zeroPoint = np.ones(shape[0], np.float32), np.zeros(shape[0], np.int64)
        return index

    def apply(self, name: str, inputs: list[int], shape: Sequence[int] = (), options: str = "", **settings: Any) -> int:
        """Add an operator. Its output has the shape of its first input, unless `shape` is given."""
        if name not in self.operator_names:
            self.operator_names.append(name)
        operator, output = schema.OperatorT(), self.tensor(shape or self.shape(inputs[0]))
        operator.opcodeIndex, operator.inputs, operator.outputs = self.operator_names.index(name), inputs, [output]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = getattr(schema, f"{options}T")(**settings)
        self.operators.append(operator)
        return output

    def add(self, one: int, other: int) -> int:
        return self.apply("ADD", [one, other], options="AddOptions")

    def multiply(self, one: int, other: int) -> int:
        return self.apply("MUL", [one, other], options="MulOptions")

    def reshape(self, tensor: int, shape: list[int]) -> int:
        return self.apply("RESHAPE", [tensor, self.constant(shape, INT32)], shape)

    def swap_first_axes(self, tensor: int) -> int:
        first, second, third = self.shape(tensor)
        return self.apply("TRANSPOSE", [tensor, self.constant([1, 0, 2], INT32)], [second, first, third])

    def row_means(self, tensor: int) -> int:
        rows = self.shape(tensor)[0]
        return self.apply("MEAN", [tensor, self.constant([1], INT32)], [rows, 1], "ReducerOptions", keepDims=True)

    def to_bytes(self, inputs: dict[str, int], outputs: dict[str, int]) -> bytes:
        graph, signature, model = schema.SubGraphT(), schema.SignatureDefT(), schema.ModelT()
        graph.tensors, graph.operators = self.tensors, self.operators
        graph.inputs, graph.outputs = list(inputs.values()), list(outputs.values())
        signature.signatureKey = "serving_default"
        signature.inputs = [schema.TensorMapT(name, index) for name, index in inputs.items()]
        signature.outputs = [schema.TensorMapT(name, index) for name, index in outputs.items()]
        model.version, model.subgraphs, model.signatureDefs, model.buffers = 3, [graph], [signature], self.buffers
        model.operatorCodes = [_operator_code(name) for name in self.operator_names]

        # The weights' offsets depend on the graph's length, which is known once every offset has some value.
        gaps = [buffer for buffer in self.buffers if buffer.size]
        for gap in gaps:
            gap.offset = 1
        end = len(_packed(model))
        for gap in gaps:
            gap.offset = math.ceil(end / ALIGNMENT) * ALIGNMENT
            end = gap.offset + gap.size
        return _packed(model)


def _operator_code(name: str) -> Any:
    code = schema.OperatorCodeT()
    code.builtinCode, code.version = getattr(schema.BuiltinOperator, name), OPERATOR_VERSIONS.get(name, 1)
    code.deprecatedBuiltinCode = min(code.builtinCode, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES)
    return code


def _packed(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def linear(graph: Graph, tokens: int, name: str, width: int = WIDTH, kind: int = INT8) -> int:
    """`name` has {} where the checkpoint says weight or bias."""
    rows, columns = graph.shape(tokens)
    weight, bias = (
        graph.weight(name.format("weight"), [width, columns], kind),
        graph.weight(name.format("bias"), [width]),
    )
    options = {"asymmetricQuantizeInputs": kind == INT8}
    return graph.apply("FULLY_CONNECTED", [tokens, weight, bias], [rows, width], "FullyConnectedOptions", **options)


def layer_norm(graph: Graph, tokens: int, name: str) -> int:
    centred = graph.apply("SUB", [tokens, graph.row_means(tokens)], options="SubOptions")
    variance = graph.row_means(graph.multiply(centred, centred))
    inverse_spread = graph.apply("RSQRT", [graph.add(variance, graph.constant([LAYER_NORM_EPSILON], FLOAT))])
    scaled = graph.multiply(graph.multiply(centred, inverse_spread), graph.weight(f"{name}.weight", [WIDTH]))
    return graph.add(scaled, graph.weight(f"{name}.bias", [WIDTH]))


def attention(graph: Graph, queries: int, keys: int, values: int) -> int:
    rows, depth = graph.shape(queries)[0], WIDTH // HEADS
    queries = graph.multiply(queries, graph.constant([depth**-0.5], FLOAT))
    queries, keys, values = (
        graph.swap_first_axes(graph.reshape(one, [graph.shape(one)[0], HEADS, depth]))
        for one in (queries, keys, values)
    )
    logits = graph.apply("BATCH_MATMUL", [queries, keys], [HEADS, rows, TOKENS], "BatchMatMulOptions", adjY=True)
    shares = graph.apply("SOFTMAX", [logits], options="SoftmaxOptions", beta=1.0)
    mixed = graph.apply("BATCH_MATMUL", [shares, values], [HEADS, rows, depth], "BatchMatMulOptions")
    return graph.reshape(graph.swap_first_axes(mixed), [rows, WIDTH])


def perceptron(graph: Graph, tokens: int, name: str) -> int:
    hidden = linear(graph, tokens, f"{name}.fc1.{{}}", HIDDEN)
    return linear(graph, graph.apply("GELU", [hidden], options="GeluOptions", approximate=True), f"{name}.fc2.{{}}")


def encoder_layer(graph: Graph, tokens: int, name: str) -> int:
    normed = layer_norm(graph, tokens, f"{name}.layer_norm1")
    mixed = attention(graph, *(linear(graph, normed, f"{name}.self_attn.{part}_proj.{{}}") for part in "qkv"))
    tokens = graph.add(tokens, linear(graph, mixed, f"{name}.self_attn.out_proj.{{}}"))
    return graph.add(tokens, perceptron(graph, layer_norm(graph, tokens, f"{name}.layer_norm2"), f"{name}.mlp"))


def attention_pool(graph: Graph, tokens: int) -> int:
    """The checkpoint keeps these three projections in one tensor; #0 to #2 name its thirds."""
    sources = graph.weight("head.probe", [1, WIDTH]), tokens, tokens
    projected = [linear(graph, one, f"head.attention.in_proj_{{}}#{third}") for third, one in enumerate(sources)]
    pooled = linear(graph, attention(graph, *projected), "head.attention.out_proj.{}")
    return graph.add(pooled, perceptron(graph, layer_norm(graph, pooled, "head.layernorm"), "head.mlp"))


def weightless_graph() -> bytes:
    graph, outputs = Graph(), {}
    patches = graph.tensor([TOKENS, 3 * PATCH * PATCH], name="patches")
    tokens = linear(graph, patches, "embeddings.patch_embedding.{}", kind=FLOAT)
    tokens = graph.add(tokens, graph.weight("embeddings.position_embedding.weight", [TOKENS, WIDTH]))
    for layer in range(1, LAYERS + 1):
        tokens = encoder_layer(graph, tokens, f"encoder.layers.{layer - 1}")
        if layer in (6, 8):
            outputs[f"layer{layer}"] = tokens
    outputs["layer12"] = layer_norm(graph, tokens, "post_layernorm")
    outputs["pooled"] = attention_pool(graph, outputs["layer12"])
    return graph.to_bytes({"patches": patches}, outputs)


def gaps_in(content: bytes) -> list[Gap]:
    model, gaps = schema.Model.GetRootAs(content), []
    graph, start = model.Subgraphs(0), np.frombuffer(content, np.uint8).ctypes.data
    for tensor in map(graph.Tensors, range(graph.TensorsLength())):
        if offset := model.Buffers(tensor.Buffer()).Offset():
            # The schema hands out views of `content`, so a view's address says where it lies in the file.
            scales = tensor.Quantization().ScaleAsNumpy().ctypes.data - start if tensor.Type() == INT8 else None
            shape = tensor.ShapeAsNumpy().tolist()
            gaps.append(Gap(name=tensor.Name().decode(), shape=shape, offset=offset, scales_offset=scales))
    return gaps


def write_blueprint(path: Path) -> None:
    content = weightless_graph()
    with zipfile.ZipFile(path, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same graph gives the same file.
        archive.writestr(zipfile.ZipInfo(GRAPH), content, zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo(GAPS), GAP_LIST.dump_json(gaps_in(content)), zipfile.ZIP_DEFLATED)
