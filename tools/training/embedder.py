"""Training the embedder: a closed-form whitening, a fine-tune by contrast and from the expert, the whitening again."""

import zlib
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from edge_app.catalog.expert_embed import ExpertEmbedder
from edge_app.core.arrays import Array, Image
from edge_app.core.errors import AisledError
from edge_app.core.images import resize, to_bgr
from edge_app.inference.expert import Expert
from edge_app.render.paint import pick
from tools.nets.embedder import DIMENSIONS, Embedder
from tools.training.identities import Identity, identity_pools, sibling
from tools.training.look_alikes import teacher_vectors
from tools.training.loop import mixed_precision
from tools.training.pack_head import DIMENSIONS as TEACHER_DIMENSIONS
from tools.training.recipe import Recipe, as_input
from tools.training.whitening import part_scales, real_noise, whitening

PRODUCTS_A_BATCH = 32
TEMPERATURE, LOCAL_TEMPERATURE = 0.1, 0.04
"""Cosines are divided by these before the softmax. Means of best cell matches differ less than vectors do."""
LOCAL_WEIGHT, TEACHER_WEIGHT = 0.3, 1.0
"""Beside 1 for the contrast between whole vectors."""
LOOK_ALIKES, LOOK_ALIKES_AMONG = 2, 8
"""Each taught product brings this many of its nearest into the batch: random products are too easy to tell apart."""
SURELY_OTHER, SURELY_SAME = 0.55, 0.8
"""The expert's cosines below which two pictures show different products, and above which they may well show one."""
PART_WEIGHTS, RIDGE, REAL_WEIGHT = (1, 1, 1, 1, 0.7), 0.2, 2
"""Of the whitening: colour counts for less than the four maps, and what differs between real crops counts double."""
SIBLING_SHARE, SIBLING_LEAST_LEVELS = 0.5, 5
"""The share of untaught products that bring a made-up flavour, and the mean difference that makes it another one."""


class EmbedderRecipe(Recipe):
    """Two views of one product must lie nearer than any other's, and the others must rank as the expert ranks them."""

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

    @cached_property
    def taught(self) -> tuple[list[Identity], Array]:
        """The identities that the expert has described, and its vector of each."""
        identities = [identity for _, pool in self.pools for identity in pool if identity.taught]
        if not identities:
            return [], np.zeros((0, TEACHER_DIMENSIONS), np.float32)
        if not (expert := Expert.find()):
            raise AisledError("the embedder learns from the expert, which is missing; run `aisled models fetch`")
        return identities, teacher_vectors(ExpertEmbedder(expert), [identity.cutouts[0] for identity in identities])

    @cached_property
    def teacher_vector(self) -> dict[Identity, Array]:
        return dict(zip(*self.taught, strict=True))

    def look_alikes(self, identity: Identity, rng: Generator) -> list[Identity]:
        """A few of the products that the expert finds most like this one: mostly other flavours of its brand."""
        identities, vectors = self.taught
        nearest = np.argsort(-(vectors @ self.teacher_vector[identity]))[1 : 1 + LOOK_ALIKES_AMONG]
        return [identities[index] for index in rng.permutation(nearest)[:LOOK_ALIKES]]

    def products(self, rng: Generator) -> list[tuple[Identity, int]]:
        """Products for one batch, each with a number that is 0 for an original and differs between its siblings."""
        chosen: list[tuple[Identity, int]] = []
        while len(chosen) < PRODUCTS_A_BATCH:
            chosen.append((identity := self.identity(rng), 0))
            if identity.taught:
                chosen += [(other, 0) for other in self.look_alikes(identity, rng)]
            elif not identity.photos and rng.random() < SIBLING_SHARE:
                pack = identity.cutouts[0]
                other = sibling(pack, pick(rng, self.clutter), rng)
                # A grey pack stays the same product when its hues turn.
                if np.abs(other.astype(int) - pack).mean() > SIBLING_LEAST_LEVELS:
                    chosen.append((Identity([other], identity.family), len(chosen)))
        return chosen[:PRODUCTS_A_BATCH]

    def batch(self, rng: Generator) -> dict[str, Array]:
        """Two views of each product: all the first views, then all the second."""
        products = self.products(rng)
        views = [one.view(rng, self.size_wh[0], self.clutter, real) for real in (False, True) for one, _ in products]
        untaught = np.zeros(TEACHER_DIMENSIONS, np.float32)
        return {
            "images": np.stack(views),
            "family": np.array([zlib.crc32(identity.family.encode()) for identity, _ in products]),
            "variant": np.array([variant for _, variant in products]),
            "teacher": np.stack([self.teacher_vector.get(identity, untaught) for identity, _ in products]),
        }

    def loss(self, outputs: dict[str, Tensor], batch: dict[str, Tensor]) -> Tensor:
        family, variant = batch["family"], batch["variant"]
        target = torch.arange(len(family), device=family.device)
        itself, likeness = target[:, None] == target, batch["teacher"] @ batch["teacher"].T
        kin = (family[:, None] == family) & (variant[:, None] == variant)
        # Unnamed crops of one family may be one product, unless the expert has seen both and finds them unlike.
        both_taught = likeness.diagonal()[:, None] * likeness.diagonal() > 0
        unsure = ((kin & ~(both_taught & (likeness < SURELY_OTHER))) | (likeness > SURELY_SAME)) & ~itself
        first, second = F.normalize(outputs["vector"].flatten(1)).chunk(2)
        across = first @ second.T
        contrast = first.new_zeros(())
        for views, pairs in ((first, across), (second, across.T)):
            within = (views @ views.T).masked_fill(unsure | itself, -1)
            logits = torch.cat([pairs.masked_fill(unsure, -1), within], 1) / TEMPERATURE
            contrast = contrast + F.cross_entropy(logits, target) / 2

        one, other = F.normalize(outputs["local"].flatten(2)).chunk(2)
        matched = torch.einsum("adi,bdj->abij", other, one).amax(3).mean(2)
        local = F.cross_entropy(matched.masked_fill(unsure, -1) / LOCAL_TEMPERATURE, target)
        pairs_taught = both_taught & ~itself
        taught = (_rank_loss(across, likeness, pairs_taught) + _rank_loss(across.T, likeness, pairs_taught)) / 2
        return contrast + LOCAL_WEIGHT * local + TEACHER_WEIGHT * taught

    def prepare(self, network: nn.Module) -> None:
        self.whiten(network)

    def finish(self, network: nn.Module) -> None:
        """Gradient steps improve the features, but bend the projection towards the training packs."""
        self.whiten(network)

    @torch.no_grad()
    def whiten(self, network: nn.Module, views: int = 4) -> None:
        """Whiten against the variation between views of one product, and keep the axes along which products differ."""
        assert isinstance(network, Embedder)
        rng, side = np.random.default_rng(0), self.size_wh[0]
        chosen = [self.identity(rng) for _ in range(self.whitening_products)]
        parts = _features(
            network, (one.view(rng, side, self.clutter, bool(n % 2)) for one in chosen for n in range(views))
        )
        scale, noise = part_scales(parts, PART_WEIGHTS), np.zeros(())
        if real := [one for one in self.teacher_vector if not one.family.startswith("studio")]:
            crops = _features(network, (resize(to_bgr(one.cutouts[0]), self.size_wh) for one in real))
            noise = REAL_WEIGHT * real_noise(
                np.hstack(crops) * scale, np.stack([self.teacher_vector[one] for one in real])
            )
        drawn = (np.hstack(parts) * scale).reshape(-1, views, len(scale))
        projection = whitening(drawn, DIMENSIONS, RIDGE, noise)[1] * scale[:, None]
        weights = torch.from_numpy(projection.T).float().split([part.shape[1] for part in parts], 1)
        for layer, weight, part in zip(network.projections, weights, parts, strict=True):
            assert isinstance(layer, nn.Conv2d) and layer.bias is not None
            layer.weight.copy_(weight.reshape(layer.weight.shape))
            layer.bias.copy_(-weight @ torch.from_numpy(part.mean(0)))


def _features(network: Embedder, images: Iterator[Image]) -> list[Array]:
    """Each pooled source that the projection reads, with a row for each image."""
    rows = []
    while batch := list(islice(images, PRODUCTS_A_BATCH)):
        with mixed_precision(torch.device("cpu")):
            rows.append([part.float().flatten(1).numpy() for part in network.features(as_input(np.stack(batch)))[0]])
    return [np.concatenate(part) for part in zip(*rows, strict=True)]


def _rank_loss(student: Tensor, teacher: Tensor, pairs: Tensor) -> Tensor:
    """How differently the two rank the other products by their likeness to each one, over the `pairs` that count."""
    given, wanted = (F.log_softmax((one / TEMPERATURE).masked_fill(~pairs, -100), 1) for one in (student, teacher))
    return F.kl_div(given, wanted, reduction="batchmean", log_target=True)
