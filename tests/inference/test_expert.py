import threading
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from edge_app.core.errors import AisledError
from edge_app.inference.expert import FILE_NAME, SIDE, Expert, find_expert, layer_norm
from edge_app.inference.expert_weights import BLUEPRINT
from tests.support import need_torch

PYTORCH_ANSWERS = Path(__file__).with_name("expert_answers.npz")
"""What `pytorch_view` gives for `picture()`: the pooled output, and three tokens of each layer."""
KEPT_TOKENS = [1, 6, 12], [11, 6, 2]


def picture():
    """Unlike in every direction and colour, so that a turned picture or swapped channels would show."""
    y, x = np.mgrid[:SIDE, :SIDE]
    disc = (x - 150) ** 2 + (y - 60) ** 2 < 45**2
    return np.dstack([x // 3, 200 * (y // 20 % 2) * (x < 100), np.where(disc, 255, y // 2)]).astype(np.uint8)


def pytorch_view(image):
    import torch
    from transformers import SiglipVisionModel

    model = SiglipVisionModel.from_pretrained("google/siglip-base-patch16-224")
    with torch.no_grad():
        result = model(
            torch.from_numpy(image[None]).flip(-1).permute(0, 3, 1, 2) / 127.5 - 1, output_hidden_states=True
        )
    layers = {"layer6": result.hidden_states[6], "layer8": result.hidden_states[8], "layer12": result.last_hidden_state}
    return {name: tokens.numpy().reshape(14, 14, -1)[KEPT_TOKENS] for name, tokens in layers.items()} | {
        "pooled": result.pooler_output[0].numpy()
    }


def agrees_with_pytorch(view):
    """Rounding adds up from layer to layer, most of all in single tokens of a plain patch such as these."""
    least_cosines, verdicts = {"layer6": 0.98, "layer8": 0.98, "layer12": 0.93, "pooled": 0.98}, []
    with np.load(PYTORCH_ANSWERS) as answers:
        for name, ours in asdict(view).items():
            ours, theirs = ours if name == "pooled" else ours[KEPT_TOKENS], answers[name].astype(np.float32)
            same_size = np.linalg.norm(ours) == pytest.approx(np.linalg.norm(theirs), rel=0.1)
            verdicts.append(same_size and (layer_norm(ours) * layer_norm(theirs)).mean() > least_cosines[name])
    return verdicts


def test_the_expert_agrees_with_pytorch_and_would_not_with_swapped_channels(expert):
    assert all(agrees_with_pytorch(expert(picture())))
    assert not any(agrees_with_pytorch(expert(picture()[..., ::-1])))


@pytest.mark.long
def test_the_stored_answers_are_those_of_pytorch():
    need_torch()
    with np.load(PYTORCH_ANSWERS) as answers:
        for name, tokens in pytorch_view(picture()).items():
            np.testing.assert_allclose(answers[name], tokens, rtol=0.01, atol=0.01)


def test_threads_may_share_it_with_pictures_of_any_size(expert):
    images, views = [picture()[:1, :1], picture()[::-1, :90]], {}
    threads = [threading.Thread(target=lambda n=n: views.update({n: expert(images[n])})) for n in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not np.array_equal(views[0].pooled, views[1].pooled)
    assert np.array_equal(views[1].layer8, expert(images[1]).layer8) and views[1].layer8.shape == (14, 14, 768)


def test_a_missing_expert_is_none_and_a_damaged_one_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("AISLED_EXPERT_DIR", str(tmp_path))
    assert find_expert() is None
    (tmp_path / FILE_NAME).write_bytes(b"worn card")
    with pytest.raises(AisledError, match=r"damaged.*aisled models fetch"):
        Expert.find()


def test_the_shipped_blueprint_is_what_the_command_writes(tmp_path):
    from tools.conversion.expert import write_blueprint

    write_blueprint(tmp_path / "fresh.zip")
    with zipfile.ZipFile(BLUEPRINT) as shipped, zipfile.ZipFile(tmp_path / "fresh.zip") as fresh:
        assert all(shipped.read(name) == fresh.read(name) for name in fresh.namelist())
