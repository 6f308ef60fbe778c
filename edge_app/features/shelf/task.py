"""The shelf task: locate the packs in a frame, then read each one."""

import numpy as np

from edge_app.catalog.embed import Descriptions, Embedder, unit
from edge_app.catalog.index import Index
from edge_app.core.arrays import Array, Image
from edge_app.core.boxes import areas, as_box, as_xyxy, centres, crop
from edge_app.features.shelf.findings import Product
from edge_app.features.shelf.locate import Layout, locate_packs
from edge_app.features.shelf.naming import Refinements, name_packs
from edge_app.inference.model import Network


class ShelfTask:
    def __init__(self, detector: Network, embedder: Embedder, index: Index, min_score: float | None = None):
        self.detector, self.embedder, self.index = detector, embedder, index
        self.min_score = detector.thresholds["score"] if min_score is None else min_score
        self.refinements = Refinements.of(embedder.network.thresholds)

    def locate(self, image: Image) -> Layout:
        return locate_packs(self.detector, image, self.min_score)

    def describe(self, image: Image, xyxy: Array) -> Descriptions:
        return self.embedder.describe([crop(image, box) for box in xyxy.tolist()])

    def name(self, xyxy: Array, scores: Array, seen: Descriptions) -> list[Product]:
        return name_packs(xyxy, scores, seen, self.index, self.refinements)

    def read(self, image: Image, xyxy: Array, scores: Array) -> list[Product]:
        if not len(self.index):
            return [Product(as_box(box), round(float(score), 3)) for box, score in zip(xyxy, scores, strict=True)]
        return self.name(xyxy, scores, self.describe(image, xyxy))

    def identify(self, image: Image) -> Product:
        """Name a photo of one product: as it is or closed in on its main pack, whichever matches better."""
        whole = as_xyxy([(0, 0, image.shape[1], image.shape[0])])
        middle, layout = whole * 0.7 + whole[:, [2, 3, 2, 3]] * 0.15, locate_packs(self.detector, image, 0.25)
        off_centre = np.hypot(*(centres(layout.xyxy) / layout.size_wh - 0.5).T)
        prominence = layout.scores * np.sqrt(areas(layout.xyxy)) * np.exp(-((off_centre / 0.4) ** 2))
        seen = self.describe(image, np.vstack([whole, middle, layout.xyxy[np.argsort(-prominence)[:1]]]))
        views = [
            Descriptions(seen.vectors[:1], seen.local[:1]),
            Descriptions(unit(seen.vectors[1:].mean(0, keepdims=True)), seen.local[-1:]),
        ]
        products = [self.name(whole, np.ones(1), view)[0] for view in views]
        return max(products, key=lambda product: product.candidates[0].similarity if product.candidates else 0)

    def __call__(self, image: Image) -> list[Product]:
        layout = self.locate(image)
        return self.read(image, layout.xyxy, layout.scores)
