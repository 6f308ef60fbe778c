"""Locators of turned boxes, after EAST: merged feature maps, a score map and a geometry map.

The geometry of a cell is its offset to the centre, the logarithms of length and height, and the cosine and sine of
twice the angle, which has no jump at a quarter turn.
"""

from torch import Tensor, nn
from torch.nn import functional as F

from tools.nets.layers import Residual, conv
from tools.nets.mobilenet import STRIDE_4, STRIDE_8, STRIDE_16, QuickMobileNetV2


class Heads(nn.Module):
    def __init__(self, inputs: int):
        super().__init__()
        self.score, self.geometry = nn.Conv2d(inputs, 1, 1), nn.Conv2d(inputs, 6, 1)
        nn.init.constant_(self.score.bias, -4)
        nn.init.normal_(self.geometry.weight, std=0.01)

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        return {"score": self.score(x), "geometry": self.geometry(x)}


class BarcodeLocator(nn.Module):
    """Plain convolutions and no pretraining: stripes need neither, and this runs on every frame. Stride 8."""

    def __init__(self) -> None:
        super().__init__()
        self.to8 = nn.Sequential(conv(3, 16, 3, 2), conv(16, 24, 3, 2), conv(24, 40, 3, 2), Residual(conv(40, 40, 3)))
        self.to16 = nn.Sequential(conv(40, 56, 3, 2), Residual(conv(56, 56, 3)))
        self.to32 = nn.Sequential(conv(56, 56, 3, 2), *(Residual(conv(56, 56, 3)) for _ in range(3)))
        self.up16, self.up8, self.heads = conv(56, 40, 3), conv(40, 40, 3), Heads(40)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        at8 = self.to8(image - 0.45)
        at16 = self.to16(at8)
        x = self.up16(at16 + F.interpolate(self.to32(at16), scale_factor=2))
        return self.heads(self.up8(at8 + F.interpolate(x, scale_factor=2)))


class DateLocator(nn.Module):
    """Stride 4, since the lines of a date stamp lie a few pixels apart."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = QuickMobileNetV2((STRIDE_4, STRIDE_8, STRIDE_16 - 3))
        self.coarse = nn.Sequential(conv(64, 64, 3), Residual(conv(64, 64, 3)), Residual(conv(64, 64, 3)), conv(64, 48))
        self.side8, self.middle = conv(32, 48), nn.Sequential(conv(48, 48, 3), conv(48, 24, 3))
        self.side4, self.fine, self.heads = conv(24, 24), conv(24, 24, 3), Heads(24)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        at4, at8, at16 = self.backbone(image)
        x = self.middle(self.side8(at8) + F.interpolate(self.coarse(at16), scale_factor=2))
        return self.heads(self.fine(self.side4(at4) + F.interpolate(x, scale_factor=2)))
