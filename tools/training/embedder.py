"""Training the embedder: a closed-form whitening, a contrastive fine-tune on top of it, and the whitening again."""

import zlib
from functools import cached_property

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from edge_app.core.arrays import Array, Image
from edge_app.render.paint import pick, recolour
from tools.nets.embedder import DIMENSIONS, Embedder
from tools.training.identities import Identity, identity_pools, sibling
from tools.training.loop import mixed_precision
from tools.training.recipe import Recipe, as_input

PRODUCTS_A_BATCH = 32
TEMPERATURE = 0.1


class EmbedderRecipe(Recipe):
    model = "embedder"
    size_wh = (128, 128)
    learning_rate = 2.2e-4
    backbone_share = 0.7
    whitening_products = 3000

    def network(self) -> nn.Module:
        return Embedder()

    @cached_property
    def pools(self) -> list[tuple[float, list[Identity]]]:
        return identity_pools(self.corpus)

    @cached_property
    def clutter(self) -> list[Image]:
        return [cutout for _, pool in self.pools for identity in pool for cutout in identity.cutouts[:1]]

    def identity(self, rng: Generator) -> Identity:
        shares = np.array([share for share, _ in self.pools])
        return pick(rng, self.pools[rng.choice(len(shares), p=shares / shares.sum())][1])

    def products(self, rng: Generator) -> list[tuple[Identity, int]]:
        """Products for one batch, each with a number that is 0 for an original and differs between its siblings."""
        chosen: list[tuple[Identity, int]] = []
        while len(chosen) < PRODUCTS_A_BATCH:
            identity = self.identity(rng)
            if not identity.photos and rng.random() < 0.25:
                state = int(rng.integers(2**31))
                cutouts = [recolour(cutout, np.random.default_rng(state)) for cutout in identity.cutouts]
                identity = Identity(cutouts, identity.family)
            chosen.append((identity, 0))
            if not identity.photos and rng.random() < 0.35:
                pack = identity.cutouts[0]
                # A grey pack stays the same product when its hues turn.
                if np.abs((other := sibling(pack, pick(rng, self.clutter), rng)).astype(int) - pack).mean() > 5:
                    chosen.append((Identity([other], identity.family), len(chosen)))
        return chosen[:PRODUCTS_A_BATCH]

    def batch(self, rng: Generator) -> dict[str, Array]:
        """Two views of each product: all the first views, then all the second."""
        products = self.products(rng)
        views = [one.view(rng, self.size_wh[0], self.clutter, real) for real in (False, True) for one, _ in products]
        return {
            "images": np.stack(views),
            "family": np.array([zlib.crc32(identity.family.encode()) for identity, _ in products]),
            "variant": np.array([variant for _, variant in products]),
        }

    def loss(self, outputs: dict[str, Tensor], batch: dict[str, Tensor]) -> Tensor:
        family, variant = batch["family"], batch["variant"]
        target = torch.arange(len(family), device=family.device)
        unsure = (family[:, None] == family) & (variant[:, None] == variant) & (target[:, None] != target)
        first, second = F.normalize(outputs["vector"].flatten(1)).chunk(2)
        across = (first @ second.T).masked_fill(unsure, -1)
        total = first.new_zeros(())
        for views, pairs in ((first, across), (second, across.T)):
            within = (views @ views.T).masked_fill(unsure | (target[:, None] == target), -1)
            total = total + F.cross_entropy(torch.cat([pairs, within], 1) / TEMPERATURE, target) / 2

        one, other = F.normalize(outputs["local"].flatten(2)).chunk(2)
        matched = torch.einsum("adi,bdj->abij", one, other).amax(3).mean(2)
        return total + 0.3 * F.cross_entropy(matched.masked_fill(unsure, -1) / 0.04, target)

    def prepare(self, network: nn.Module) -> None:
        self.whiten(network)

    def finish(self, network: nn.Module) -> None:
        """Gradient steps improve the features, but bend the projection towards the training packs."""
        self.whiten(network)

    @torch.no_grad()
    def whiten(self, network: nn.Module, views: int = 4) -> None:
        """Whiten against the variation between views of one product, and keep the axes along which products differ."""
        assert isinstance(network, Embedder)
        rng, rows = np.random.default_rng(0), []
        for _ in range(self.whitening_products // 10):
            chosen = [self.identity(rng) for _ in range(10)]
            images = [one.view(rng, self.size_wh[0], self.clutter, bool(n % 2)) for one in chosen for n in range(views)]
            with mixed_precision(torch.device("cpu")):
                rows.append([part.float() for part in network.features(as_input(np.stack(images)))[0]])
        sources = [torch.cat(parts).flatten(1) for parts in zip(*rows, strict=True)]
        scale = torch.cat([source.var(0).sum().rsqrt().expand(source.shape[1]) for source in sources])
        samples = (torch.cat(sources, 1) * scale).unflatten(0, (-1, views))
        means = samples.mean(1)
        variances, axes = torch.linalg.eigh((samples - means[:, None]).flatten(0, 1).T.cov())
        whiten = axes * (variances + 0.3 * variances.mean()).rsqrt()
        projection = whiten @ torch.linalg.eigh((means @ whiten).T.cov())[1][:, -DIMENSIONS:]
        weights = (projection * scale[:, None]).T.split([source.shape[1] for source in sources], 1)
        for layer, weight, source in zip(network.projections, weights, sources, strict=True):
            assert isinstance(layer, nn.Conv2d) and layer.bias is not None
            layer.weight.copy_(weight.view(layer.weight.shape))
            layer.bias.copy_(-weight @ source.mean(0))
