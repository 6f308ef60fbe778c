"""The two papers' embedders, on the same MobileNetV2 as the shipped one so that only the recipe differs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tools.nets.embedder import DIMENSIONS
from tools.nets.layers import conv
from tools.nets.mobilenet import STRIDE_16, STRIDE_32, MobileNetV2

PROTOTYPE_SIDE = 32


class MacEmbedder(nn.Module):
    """Maximum activations of convolutions: over the whole map for the vector, and over parts for the local features."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone, self.widen = MobileNetV2((STRIDE_16, STRIDE_32)), nn.Conv2d(320, DIMENSIONS, 1)
        nn.init.orthogonal_(self.widen.weight)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        at16, at32 = self.backbone(image)
        return {"vector": F.max_pool2d(self.widen(at32), 4), "local": F.max_pool2d(at16, 2)}


class PrototypingEncoder(nn.Module):
    """A variational encoder whose decoder, in training only, draws the product's studio picture."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone, self.encode = MobileNetV2((STRIDE_16, STRIDE_32)), nn.Conv2d(320, DIMENSIONS, 2)
        self.spread = nn.Conv2d(320, DIMENSIONS, 2)
        stages = [nn.Sequential(nn.Upsample(scale_factor=2), conv(wide, wide // 2, 3)) for wide in (128, 64, 32)]
        self.decode = nn.Sequential(conv(DIMENSIONS, 128 * 16), nn.PixelShuffle(4), *stages, nn.Conv2d(16, 3, 3, 1, 1))

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        at16, at32 = self.backbone(image)
        pooled = F.avg_pool2d(at32, 2)
        outputs = {"vector": self.encode(pooled), "local": F.max_pool2d(at16, 2)}
        if self.training:
            outputs["log_variance"] = spread = self.spread(pooled).clamp(-10, 4)
            outputs["prototype"] = self.decode(outputs["vector"] + torch.randn_like(spread) * (spread / 2).exp())
        return outputs
