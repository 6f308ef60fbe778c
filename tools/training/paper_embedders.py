"""The two papers' objectives for the embedder, on the same products and views as the shipped recipe."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from edge_app.core.arrays import Array
from edge_app.core.images import resize, to_bgr
from tools.nets.paper_embedders import PROTOTYPE_SIDE, MacEmbedder, PrototypingEncoder
from tools.training.embedder import EmbedderRecipe
from tools.training.recipe import as_input

MARGIN = 0.1


class StudioAndWorn(EmbedderRecipe):
    """Each product comes once worn and once as its studio picture, and nothing is whitened."""

    def batch(self, rng: Generator) -> dict[str, Array]:
        products = [identity for identity, _ in self.products(rng)]
        worn = [identity.view(rng, self.size_wh[0], self.clutter, real=True) for identity in products]
        studio = [resize(to_bgr((*identity.cutouts, *identity.photos)[0]), self.size_wh) for identity in products]
        return {"images": np.stack(worn + studio)}

    def whiten(self, network: nn.Module, views: int = 0) -> None:
        pass


class TripletRecipe(StudioAndWorn):
    """Tonioni and others: a rendered anchor must lie nearer its own reference than any other's, by a margin."""

    def network(self) -> nn.Module:
        return MacEmbedder()

    def loss(self, outputs: dict[str, Tensor], batch: dict[str, Tensor]) -> Tensor:
        anchors, references = F.normalize(outputs["vector"].flatten(1)).chunk(2)
        similarity = anchors @ references.T
        others = ~torch.eye(len(similarity), dtype=torch.bool, device=similarity.device)
        violations = F.relu(similarity - similarity.diagonal()[:, None] + MARGIN)[others]
        return violations.sum() / (violations > 0).sum().clamp(min=1)


class PrototypeRecipe(StudioAndWorn):
    """The Variational Prototyping Encoder: reconstruct the prototype from a view, or from the prototype itself."""

    learning_rate = 1e-3
    backbone_share = 0.15

    def network(self) -> nn.Module:
        return PrototypingEncoder()

    def loss(self, outputs: dict[str, Tensor], batch: dict[str, Tensor]) -> Tensor:
        prototypes = F.adaptive_avg_pool2d(as_input(batch["images"].chunk(2)[1]), PROTOTYPE_SIDE).repeat(2, 1, 1, 1)
        bce = F.binary_cross_entropy_with_logits(outputs["prototype"], prototypes, reduction="sum")
        mean, log_variance = outputs["vector"], outputs["log_variance"]
        kld = (mean**2 + log_variance.exp() - 1 - log_variance).sum() / 2
        # The prototype is drawn at a sixteenth of the input's pixels, so the KLD is scaled to match.
        return (bce + kld / 16) / prototypes.numel()
