"""The inference layer, with a stand-in for `tflite_runtime` and its Edge TPU delegate."""

import json
import shutil

import pytest

from edge_app import AisledError, Analyzer
from edge_app.inference.manifest import SHIPPED, Manifest, ModelFile
from edge_app.render.sample_store import SPILL_BOX
from tests.support import Running, Scene, aisled, write_config

# As documented: `load_delegate` raises ValueError with no device, and a bad library or USB fault aborts the process.
STAND_IN = """
import os, pathlib
from ai_edge_litert import interpreter as real
FAULT = pathlib.Path(os.environ["CORAL_FAULT"])

def load_delegate(library):
    assert library == "libedgetpu.so.1"
    if FAULT.read_text() == "absent":
        raise ValueError("Failed to load delegate from libedgetpu.so.1")
    return "coral"

class Interpreter(real.Interpreter):
    def __init__(self, experimental_delegates, **options):
        super().__init__(**options)
        self.on_coral = experimental_delegates == ["coral"]
    def invoke(self):
        if self.on_coral and FAULT.read_text() == "abort":
            os.abort()
        super().invoke()
"""
HIDE_LITERT = "import sys, tflite_runtime.interpreter; sys.modules['ai_edge_litert.interpreter'] = None"


@pytest.fixture
def models(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "models", ignore=shutil.ignore_patterns("checkpoints"))


def test_the_shipped_models_fit_the_edge_tpu_cache_and_have_a_card_and_a_checkpoint():
    models = Manifest.load(SHIPPED).models
    assert sum(len(entry.cpu.read(SHIPPED)) for entry in models.values()) < 7 * 2**20
    for name, entry in models.items():
        assert (SHIPPED / f"{name}.md").exists() and (SHIPPED / f"checkpoints/{name}.safetensors").exists()
        assert json.loads((SHIPPED.parent / f"calibration/{name}.json").read_text())["sha256"] == entry.cpu.sha256


def test_a_damaged_model_is_one_line(models, tmp_path, store):
    (models / "hazard.tflite").write_bytes(b"damaged")
    result = aisled("analyze", "--task", "hazard", "--no-expert", "--models", models, "a.jpg", ok=False)
    assert result.stderr.count("\n") == 1
    with pytest.raises(AisledError, match=r"hazard\.tflite is damaged"):
        Analyzer(models=models).hazards(store.floor())


@pytest.fixture
def coral(tmp_path, models):
    manifest = Manifest.load(models)
    manifest.models["hazard"].edgetpu = ModelFile.of(
        shutil.copy(models / "hazard.tflite", models / "hazard_edgetpu.tflite")
    )
    manifest.save(models)
    (tmp_path / "tflite_runtime").mkdir()
    (tmp_path / "tflite_runtime/interpreter.py").write_text(STAND_IN)
    (tmp_path / "sitecustomize.py").write_text(HIDE_LITERT)
    return {"PYTHONPATH": str(tmp_path), "CORAL_FAULT": str(tmp_path / "fault")}


@pytest.mark.parametrize(("fault", "reason"), [("absent", "Failed to load delegate"), ("abort", "crashed (signal 6)")])
def test_a_missing_or_mismatched_coral_leaves_the_cpu_and_says_why(
    tmp_path, store, models, coral, broker, heard, fault, reason
):
    (tmp_path / "fault").write_text(fault)
    config = write_config(
        tmp_path, [Scene(tmp_path / "scene", store.floor(SPILL_BOX)).camera()], broker.url, models=models
    )
    with Running(config, **coral):
        assert heard.event("hazard") and reason in heard.health()["accelerator_reason"]


def test_after_the_coral_aborts_the_daemon_it_comes_back_degraded(tmp_path, store, models, coral, broker, heard):
    (fault := tmp_path / "fault").write_text("")
    config = write_config(
        tmp_path, [Scene(tmp_path / "scene", store.floor(SPILL_BOX)).camera()], broker.url, models=models
    )
    with Running(config, **coral) as daemon:
        assert heard.event("hazard") and heard.health()["accelerator"] == "edgetpu"
        fault.write_text("abort")
        assert daemon.process.wait() == -6
    fault.write_text("")
    with Running(config, **coral) as daemon:
        assert "degraded" in heard.health(lambda health: health["accelerator"] == "cpu")["problems"][0]
        daemon.stop()
    with Running(config, **coral):
        heard.health(lambda health: health["accelerator"] == "edgetpu")
