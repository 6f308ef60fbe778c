"""The product embedder: MobileNetV2 pooled at three strides, plus colour, projected to 256 dimensions."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tools.nets.mobilenet import STRIDE_8, STRIDE_16, STRIDE_32, MobileNetV2

DIMENSIONS = 256
LOCAL_DIMENSIONS = 32
COLOUR_BINS = 128
# Channels of each pooled source, and the side of the grid that it is pooled to.
SOURCES = ((32, 2), (64, 2), (96, 2), (320, 1), (COLOUR_BINS, 1))


class ColourHistogram(nn.Module):
    """Soft bins: each is a bump around one colour, made of distances along three opponent axes."""

    def __init__(self) -> None:
        super().__init__()
        axes = torch.tensor([[0.25, 0.25, 0.25], [1, -1, 0], [0.5, 0.5, -1]])
        levels = torch.linspace(-0.8, 0.8, 17)
        self.ramps, self.bins = nn.Conv2d(3, 6 * len(levels), 1), nn.Conv2d(6 * len(levels), COLOUR_BINS, 1)
        signed = torch.cat([axes, -axes])
        self.ramps.weight.data = signed.repeat_interleave(len(levels), 0)[..., None, None]
        self.ramps.bias = nn.Parameter(torch.cat([-levels] * 3 + [levels] * 3))
        colours = torch.quasirandom.SobolEngine(3).draw(COLOUR_BINS) ** 1.3 * 0.9
        nearest = (colours @ axes.T)[..., None].sub(levels).abs().argmin(2)
        self.bins.weight.data = -2.2 * F.one_hot(nearest, len(levels)).flatten(1).repeat(1, 2)[..., None, None]
        self.bins.bias = nn.Parameter(torch.ones(COLOUR_BINS))

    def forward(self, image: Tensor) -> Tensor:
        return F.relu(self.bins(F.relu(self.ramps(F.avg_pool2d(image, 8)))))


class Embedder(nn.Module):
    """`vector` describes the whole crop; `local` is a 4 x 4 grid of descriptors for re-ranking."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = MobileNetV2((STRIDE_8, STRIDE_16 - 3, STRIDE_16, STRIDE_32))
        self.colour = ColourHistogram()
        self.projections = nn.ModuleList(nn.Conv2d(channels, DIMENSIONS, grid) for channels, grid in SOURCES)
        self.local = nn.Conv2d(96, LOCAL_DIMENSIONS, 2, 2)

    def features(self, image: Tensor) -> tuple[list[Tensor], Tensor]:
        maps = [*self.backbone(image), self.colour(image)]
        return [F.avg_pool2d(x, int(x.shape[2]) // grid) for x, (_, grid) in zip(maps, SOURCES, strict=True)], maps[2]

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        pooled, at16 = self.features(image)
        with torch.autocast(image.device.type, enabled=False):
            parts = [projection(x.float()) for projection, x in zip(self.projections, pooled, strict=True)]
        return {"vector": sum(parts[1:], parts[0]), "local": self.local(at16)}
