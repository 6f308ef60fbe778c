"""Refuse a model that the Edge TPU could not run whole."""

from ai_edge_litert import schema_py_generated as schema

from edge_app.core.errors import AisledError

EDGETPU_OPERATORS = {
    "ADD", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D", "EXPAND_DIMS", "FULLY_CONNECTED",
    "L2_NORMALIZATION", "LOGISTIC", "MAXIMUM", "MAX_POOL_2D", "MEAN", "MINIMUM", "MUL", "PACK", "PAD", "PRELU",
    "QUANTIZE", "REDUCE_MAX", "REDUCE_MIN", "RELU", "RELU6", "RELU_N1_TO_1", "RESHAPE", "RESIZE_BILINEAR",
    "RESIZE_NEAREST_NEIGHBOR", "RSQRT", "SLICE", "SOFTMAX", "SPACE_TO_DEPTH", "SPLIT", "SQUEEZE", "STRIDED_SLICE",
    "SUB", "SUM", "SQUARED_DIFFERENCE", "TANH", "TRANSPOSE", "TRANSPOSE_CONV",
}  # fmt: skip
GROUPED_CONV_VERSION = 6
NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
INTEGERS = {schema.TensorType.INT8, schema.TensorType.INT32}
BLACK = -128


def check_operators(content: bytes) -> list[str]:
    """The operators in use."""
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    graph, names = model.subgraphs[0], set()
    for operator in graph.operators:
        code = model.operatorCodes[operator.opcodeIndex]
        names.add(name := NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)])
        if any(
            graph.tensors[index].type not in INTEGERS for index in [*operator.inputs, *operator.outputs] if index >= 0
        ):
            raise AisledError(f"{name} runs in float; replace that layer with one that quantises to int8")
        if name not in EDGETPU_OPERATORS or (name == "CONV_2D" and code.version >= GROUPED_CONV_VERSION):
            raise AisledError(f"the Edge TPU does not run {name} (version {code.version}); replace that layer")
    pixels = graph.tensors[graph.inputs[0]].quantization
    if pixels.zeroPoint[0] != BLACK or abs(pixels.scale[0] * 255 - 1) > 1e-4:
        raise AisledError("the input's scale is not 1/255; calibrate on pictures that hold both black and white")
    return sorted(names)
