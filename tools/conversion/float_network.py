from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import nn

from edge_app.core.arrays import Image
from edge_app.core.images import resize, to_bgr
from edge_app.inference.model import Outputs
from tools.training.recipe import as_input


@dataclass
class FloatNetwork:
    """A PyTorch network behind the interface of an int8 model, so that the real tasks can run on it."""

    module: nn.Module
    size_wh: tuple[int, int]
    thresholds: dict[str, float] = field(default_factory=dict)
    digest: str = "float"
    threads: int = 1

    @torch.no_grad()
    def __call__(self, images: Sequence[Image]) -> Outputs:
        pictures = [to_bgr(resize(image, self.size_wh)) for image in images]
        batch = np.array(pictures, np.uint8).reshape(-1, *self.size_wh[::-1], 3)
        parts = [self.module(chunk) for chunk in as_input(batch).split(16)]
        return {name: torch.cat([part[name] for part in parts]).permute(0, 2, 3, 1).numpy() for name in parts[0]}
