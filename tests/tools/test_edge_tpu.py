import os
import shutil
import sys

import flatbuffers
import pytest
from ai_edge_litert import schema_py_generated as schema

from edge_app import AisledError
from edge_app.inference.manifest import SHIPPED, Manifest
from tests.inference import coral
from tests.support import need_torch, tools
from tools.conversion.compiler import compile_models
from tools.conversion.operators import check_operators


def test_the_shipped_models_use_only_edge_tpu_operators():
    models = [entry.cpu.read(SHIPPED) for entry in Manifest.load(SHIPPED).models.values()]
    assert models and all("CONV_2D" in check_operators(model) for model in models)


@pytest.mark.slow
def test_a_folder_that_gains_a_signed_model_is_one_that_earlier_releases_refuse(tmp_path):
    need_torch()
    from tools.conversion.convert import install
    from tools.training.barcode import LocatorRecipe
    from tools.training.corpus import Corpus

    Manifest(format=1).save(tmp_path)
    install(tmp_path, LocatorRecipe(Corpus()), (SHIPPED / "barcode_locator.tflite").read_bytes(), {})
    assert Manifest.load(tmp_path).format == Manifest.load(SHIPPED).format == 2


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


def test_models_are_compiled_together_and_only_when_all_is_mapped(tmp_path, monkeypatch):
    models = shutil.copytree(SHIPPED, tmp_path / "models", ignore=shutil.ignore_patterns("checkpoints"))
    assert "not installed" in tools("compile", models, ok=False, env=os.environ | {"PATH": ""}).stderr
    (compiler := tmp_path / "edgetpu_compiler").write_text(f'#!/bin/sh\nexec {sys.executable} {coral.__file__} "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("CORAL_UNMAPPED", "More than one subgraph is not supported")
    with pytest.raises(AisledError, match="2 ADD: More than"):
        compile_models(models)
    assert Manifest.load(models) == Manifest.load(SHIPPED)
    monkeypatch.delenv("CORAL_UNMAPPED")
    shares = [line.split() for line in tools("compile", models, "--first", "date_reader").stdout.splitlines()[1:-1]]
    assert [name for name, *_ in shares[:4]] == ["date_reader", "hazard", "embedder", "detector"]
    assert [streamed for *_, streamed in shares[:4]] == ["0.00B"] * 4 and shares[-1][2] != "0.00B"
    assert all(entry.edgetpu.read(models) for entry in Manifest.load(models).models.values())
