import json

import pytest

from edge_app.core.boxes import as_xyxy
from edge_app.core.images import encode
from edge_app.inference.bundle import Bundle
from tests.support import need_torch

pytestmark = pytest.mark.slow


def test_a_row_of_packs_is_taught_and_a_lone_sign_is_not():
    need_torch()
    from tools.training.teacher import has_like_neighbour

    row, sign, far_twin = [(0, 0, 20, 50), (21, 0, 40, 48)], (41, 0, 120, 50), (300, 0, 320, 50)
    assert has_like_neighbour(as_xyxy([*row, sign, far_twin])).tolist() == [True, True, False, False]


def test_the_teacher_boxes_an_unlabelled_shelf(tmp_path, store):
    need_torch()
    from tools.training.teacher import label_folder

    (tmp_path / "bay.jpg").write_bytes(encode(store.shelf()))
    (tmp_path / "labels.jsonl").write_text('{"image": "bay.jpg"}')
    label_folder(Bundle(threads=1).model("detector"), tmp_path, tmp_path / "taught.jsonl", 1, None)
    assert len(json.loads((tmp_path / "taught.jsonl").read_text())["products"]) == 36
