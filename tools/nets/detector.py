"""The class-agnostic pack detector: anchor-free, with one map of stride 8."""

from torch import Tensor, nn
from torch.nn import functional as F

from tools.nets.layers import conv
from tools.nets.mobilenet import STRIDE_8, STRIDE_16, QuickMobileNetV2


class Detector(nn.Module):
    """Each cell gives a score logit, and the logarithms of its distances to the left, top, right and bottom in cells.

    A coarser map says where the shelf stands empty.
    """

    def __init__(self) -> None:
        super().__init__()
        self.backbone = QuickMobileNetV2((STRIDE_8, STRIDE_16, STRIDE_16 + 1))
        self.coarse = nn.Sequential(conv(160, 80), conv(80, 80, 3), conv(80, 80, 3), conv(80, 80, 3))
        self.side16, self.middle = conv(96, 80), nn.Sequential(conv(80, 80, 3), conv(80, 64, 3))
        self.side8, self.fine = conv(32, 64), nn.Sequential(conv(64, 64, 3), conv(64, 64, 3))
        self.score, self.sides = nn.Conv2d(64, 1, 1), nn.Conv2d(64, 4, 1)
        self.empty = nn.Conv2d(64, 1, 1)
        for head, start in ((self.score, -3.0), (self.empty, -3.0), (self.sides, 1.0)):
            nn.init.normal_(head.weight, std=0.01)
            nn.init.constant_(head.bias, start)  # type: ignore[arg-type]

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        at8, at16, at32 = self.backbone(image)
        middle = self.middle(self.side16(at16) + F.interpolate(self.coarse(at32), scale_factor=2))
        x = self.fine(self.side8(at8) + F.interpolate(middle, scale_factor=2))
        return {"score": self.score(x), "sides": self.sides(x), "empty": self.empty(middle)}
