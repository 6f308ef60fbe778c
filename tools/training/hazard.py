"""Training the quick hazard model."""

from functools import cached_property

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from edge_app.core.arrays import Array
from edge_app.core.images import resize
from edge_app.features.hazard.judge import Head
from edge_app.render.paint import expose
from tools.nets.edgelite import EdgeLite, PaperEdgeLite, PlainMobileNet
from tools.render.floors import FLOOR, UNKNOWN
from tools.training.hazard_lessons import TOKEN_STEPS, Lessons
from tools.training.hazard_scenes import FloorScenes
from tools.training.recipe import Recipe

BATCH = 16
TAUGHT = 9
"""With a teacher, this many pictures of a batch are its lessons. The rest are new, so that none is learnt by heart."""
HINT_WEIGHT, VERDICT_WEIGHT = 3, 4
"""Against the loss on the truth: for matching the teacher's features, and its map."""


def map_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """One wrong cell is a false alarm, so each picture's worst clean cells count apart from the average."""
    planes = (truth == 255).float(), (truth == UNKNOWN).float()
    cover, doubt = (F.adaptive_avg_pool2d(plane, logits.shape[2:]) for plane in planes)
    known = 1 - doubt[:, FLOOR]
    floor = F.binary_cross_entropy_with_logits(logits[:, FLOOR], cover[:, FLOOR] / known.clamp(min=0.01), known)
    logits, cover, doubt = logits[:, :FLOOR], cover[:, :FLOOR], doubt[:, :FLOOR]
    positive = (cover > 0.35 * cover.amax((2, 3), keepdim=True).clamp(min=1e-6)).float()
    near = F.max_pool2d(cover.amax(1, keepdim=True), 3, 1, 1) > 0
    clean = (cover + doubt == 0) * torch.where(near, 0.3, 1)
    misses = (F.softplus(-logits) * positive).sum((2, 3)) / (positive.sum((2, 3)) + 2)
    alarms = F.softplus(logits) * clean
    worst = (alarms * ~near).flatten(1)
    return 1.6 * misses.sum(1).mean() + 8 * alarms.mean() + worst.topk(min(6, worst.shape[1]))[0].mean() + 0.3 * floor


def teacher_loss(outputs: dict[str, Tensor], batch: dict[str, Tensor]) -> Tensor:
    """The teacher's features tell what a thing is, and its map how sure to be of it, where a label says only yes."""
    hint = outputs["hint"][:TAUGHT]
    wanted_hint, verdict = (F.interpolate(batch[name], hint.shape[2:], mode="bilinear") for name in ("hint", "verdict"))
    unlike = 1 - F.cosine_similarity(hint, wanted_hint - wanted_hint.mean((0, 2, 3), keepdim=True))
    own = F.max_pool2d(outputs["map"][:TAUGHT, :FLOOR], 2)
    disagreement = F.binary_cross_entropy_with_logits(own, verdict[:, :FLOOR].sigmoid())
    return HINT_WEIGHT * unlike.mean() + VERDICT_WEIGHT * disagreement


class HazardRecipe(Recipe):
    """The quick model. A teacher is the expert's head, in the folder of the lessons it learnt from."""

    model = "hazard"
    size_wh = (256, 160)
    learning_rate = 1.5e-3
    backbone_share = 0.15

    def network(self) -> nn.Module:
        return EdgeLite()

    @cached_property
    def scenes(self) -> FloorScenes:
        return FloorScenes(self.corpus)

    @cached_property
    def classroom(self) -> tuple[Head, Lessons]:
        assert self.teacher
        return Head(self.teacher), Lessons(self.teacher.parent, self.corpus.held_out)

    def batch(self, rng: Generator) -> dict[str, Array]:
        taught = self._taught(rng) if self.teacher else {}
        images, truths = list(taught.pop("images", [])), list(taught.pop("truth", []))
        while len(images) < BATCH:
            _, image, truth = self.scenes.draw(rng)
            images.append(image)
            truths.append(truth[:, 1::2, 1::2])
        return {"images": np.stack([resize(one, self.size_wh) for one in images]), "truth": np.stack(truths), **taught}

    def _taught(self, rng: Generator) -> dict[str, Array]:
        head, lessons = self.classroom
        chosen = rng.integers(len(lessons), size=TAUGHT)
        hints = [head.narrowed(tokens / np.float32(TOKEN_STEPS)) for tokens in lessons.read("tokens", chosen)]
        mirror = np.s_[:: rng.choice([-1, 1])]
        return {
            "images": np.stack([expose(image, rng, (0.8, 1.25)) for image in lessons.read("images", chosen)])[
                :, :, mirror
            ],
            "truth": lessons.read("truth", chosen)[..., mirror],
            "hint": np.stack(hints).transpose(0, 3, 1, 2)[..., mirror].copy(),
            "verdict": np.stack([head.logits(hint) for hint in hints]).transpose(0, 3, 1, 2)[..., mirror].copy(),
        }

    def loss(self, outputs: dict[str, Tensor], batch: dict[str, Tensor]) -> Tensor:
        shares = {name: 1 if name == "map" else 0.3 for name in outputs if name != "hint"}
        losses = [map_loss(outputs[name], batch["truth"]) * share for name, share in shares.items()]
        if "hint" in outputs and "hint" in batch:
            losses.append(teacher_loss(outputs, batch))
        return torch.stack(losses).sum()


class PlainRecipe(HazardRecipe):
    def network(self) -> nn.Module:
        return PlainMobileNet()


class PaperRecipe(HazardRecipe):
    size_wh = (224, 224)

    def network(self) -> nn.Module:
        return PaperEdgeLite()
