import os
import shutil

import flatbuffers
import pytest
from ai_edge_litert import schema_py_generated as schema

from edge_app import AisledError
from edge_app.inference.manifest import SHIPPED, Manifest
from tests.support import tools
from tools.conversion.operators import check_operators

# Writes what the compiler's manual shows, and like the real one succeeds even when operators stay on the CPU.
COMPILER = """#!/bin/sh
out=$3; shift 3
echo $# >> "$(dirname "$0")/calls"
for model; do
  name=$out/$(basename "$model" .tflite)_edgetpu
  cp "$model" "$name.tflite"
  printf 'Edge TPU Compiler version 16.0\\nOperator      Count      Status\\n\\nCONV_2D       35         Mapped to Edge TPU\\n' > "$name.log"
  printf 'ADD           2          %s\\n' "$STATUS" >> "$name.log"
done
"""


def test_the_shipped_models_use_only_edge_tpu_operators():
    models = [entry.cpu.read(SHIPPED) for entry in Manifest.load(SHIPPED).models.values()]
    assert models and all("CONV_2D" in check_operators(model) for model in models)


@pytest.mark.parametrize("fault", ["float", "HARD_SWISH"])
def test_a_float_or_unsupported_operator_is_refused(fault):
    model = schema.ModelT.InitFromPackedBuf((SHIPPED / "barcode_locator.tflite").read_bytes(), 0)
    if fault == "float":
        model.subgraphs[0].tensors[model.subgraphs[0].operators[3].outputs[0]].type = schema.TensorType.FLOAT32
    else:
        model.operatorCodes[1].builtinCode = schema.BuiltinOperator.HARD_SWISH
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    with pytest.raises(AisledError, match=fault):
        check_operators(bytes(builder.Output()))


def test_models_are_compiled_together_and_only_when_all_is_mapped(tmp_path):
    models = shutil.copytree(SHIPPED, tmp_path / "models", ignore=shutil.ignore_patterns("checkpoints"))
    assert "not installed" in tools("compile", models, ok=False, env=os.environ | {"PATH": ""}).stderr
    (tmp_path / "edgetpu_compiler").write_text(COMPILER)
    (tmp_path / "edgetpu_compiler").chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert (
        "2 ADD: More than"
        in tools("compile", models, ok=False, env=env | {"STATUS": "More than one subgraph is not supported"}).stderr
    )
    assert Manifest.load(models) == Manifest.load(SHIPPED)
    tools("compile", models, env=env | {"STATUS": "Mapped to Edge TPU"})
    assert all(entry.edgetpu.read(models) for entry in Manifest.load(models).models.values())
    assert (tmp_path / "calls").read_text().split() == ["7", "7"]
