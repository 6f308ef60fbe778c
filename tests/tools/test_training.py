import json

import numpy as np
import pytest

from edge_app import AisledError
from edge_app.core.images import encode
from edge_app.inference.manifest import SHIPPED
from edge_app.render.sample_store import SPILL_BOX
from tests.support import data, need_torch, tools
from tools.training.corpus import Corpus
from tools.training.names import RECIPES

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def desktop():
    need_torch()


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_learns_from_a_batch_with_no_public_data(name):
    import torch

    from tools.training.recipe import as_input, recipe_for

    torch.manual_seed(0)
    recipe = recipe_for(name, Corpus())
    network, batch = (
        recipe.network(),
        {key: torch.from_numpy(one) for key, one in recipe.batch(np.random.default_rng(0)).items()},
    )
    if name == "hazard-paper":
        batch = {key: one[:2] for key, one in batch.items()}
    (loss := recipe.loss(network(as_input(batch["images"])), batch)).backward()
    assert (
        loss.isfinite() and sum(float(one.grad.abs().sum()) for one in network.parameters() if one.grad is not None) > 0
    )


@pytest.mark.parametrize("stride", [1, 2])
def test_the_quick_depthwise_gradient_is_the_true_one(stride):
    import torch

    from tools.nets.mobilenet import FrozenDepthwise

    x, weight, bias = (torch.rand(shape, dtype=torch.double) for shape in ((1, 2, 6, 5), (2, 1, 3, 3), (2,)))
    assert torch.autograd.gradcheck(lambda x: FrozenDepthwise.apply(x, weight, bias, stride), x.requires_grad_())


def test_a_measure_set_is_refused():
    with pytest.raises(AisledError, match="measure set"):
        Corpus(own=(data("shelf/sku110k"),))


def test_a_store_fine_tunes_and_resumes(tmp_path, store):
    import torch

    (photos := tmp_path / "photos").mkdir()
    rows = [
        {"image": "a.jpg", "hazard": False},
        {"image": "b.jpg", "hazard": True, "regions": [{"box": SPILL_BOX, "kind": "spill"}]},
    ]
    for row, image in zip(rows, (store.floor(), store.floor(SPILL_BOX)), strict=True):
        (photos / row["image"]).write_bytes(encode(image))
    (photos / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    train = [
        "train",
        "hazard",
        "--run",
        tmp_path / "run",
        "--start",
        SHIPPED / "checkpoints/hazard.safetensors",
        "--photos",
        photos,
        "--rate",
        0.05,
    ]
    tools(*train, "--steps", 2)
    assert tools(*train, "--steps", 3).stdout.strip().endswith("weights.safetensors")
    state = torch.load(tmp_path / "run/state.pt")
    assert {float(one["step"]) for one in state["optimiser"]["state"].values()} == {3}


def test_the_judge_runs_as_it_was_trained_and_teaches_the_quick_model(tmp_path, expert):
    import torch

    from edge_app.features.hazard.judge import Head
    from tools.training.hazard_judge import save_judge, train_judge
    from tools.training.hazard_lessons import TOKEN_STEPS, Lessons, write_lessons
    from tools.training.recipe import as_input, recipe_for

    recipe = recipe_for("hazard", Corpus())
    write_lessons(tmp_path, recipe.scenes, expert, 2)
    lessons = Lessons(tmp_path)
    assert len(lessons) == 2 and not len(Lessons(tmp_path, ["rendered"]))
    save_judge(trained := train_judge(lessons, 1), np.ones(768), path := tmp_path / "judge.npz")
    tokens, head = lessons.read("tokens", [0]) / np.float32(TOKEN_STEPS), Head(path)
    expected = trained(torch.from_numpy(tokens).permute(0, 3, 1, 2))[0].permute(1, 2, 0).detach()
    assert np.allclose(head.logits(head.narrowed(tokens[0])), expected, atol=0.02)

    recipe.teacher, network = path, recipe.network()
    batch = {key: torch.from_numpy(one) for key, one in recipe.batch(np.random.default_rng(0)).items()}
    recipe.loss(network(as_input(batch["images"])), batch).backward()
    assert network.hint.weight.grad.abs().sum() > 0
