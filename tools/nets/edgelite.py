"""EdgeLite as its paper has it, the shipped variant on a pretrained stem, and a plain MobileNetV2 to compare."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tools.nets.layers import conv
from tools.nets.mobilenet import STRIDE_8, STRIDE_16, STRIDE_32, MobileNetV2

CLASSES = 3
"""Spill, debris and floor."""
JUDGE_WIDTH = 128
"""The channels that the expert's head makes of each token. In training, `EdgeLite` learns to give them too."""
PAPER_BLOCKS = (
    (192, 96, 208, 16, 48, 64),
    (160, 112, 224, 24, 64, 64),
    (128, 128, 256, 24, 64, 64),
    (112, 144, 288, 32, 64, 64),
    (256, 160, 320, 32, 128, 128),
    (256, 160, 320, 32, 128, 128),
    (384, 192, 384, 48, 128, 128),
)


class Branches(nn.Module):
    """EdgeLite's block: 1x1 | 1x1, 3x3 | 1x1, 3x3 | pool, 1x1, side by side."""

    def __init__(self, inputs: int, widths: tuple[int, ...]):
        super().__init__()
        plain, narrow_a, wide_a, narrow_b, wide_b, pooled = widths
        self.outputs = plain + wide_a + wide_b + pooled
        self.branches = nn.ModuleList([
            conv(inputs, plain),
            nn.Sequential(conv(inputs, narrow_a), conv(narrow_a, wide_a, 3)),
            nn.Sequential(conv(inputs, narrow_b), conv(narrow_b, wide_b, 3)),
            nn.Sequential(nn.MaxPool2d(3, 1, 1), conv(inputs, pooled)),
        ])  # fmt: skip

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.branches], 1)


def map_head(inputs: int) -> nn.Conv2d:
    head = nn.Conv2d(inputs, CLASSES, 1)
    head.bias = nn.Parameter(torch.tensor([-4.0, -4.0, 0.0]))
    return head


class EdgeLite(nn.Module):
    """Multi-branch blocks at strides 32 and 16 on MobileNetV2, ending in a map of logits at stride 8."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = MobileNetV2((STRIDE_8, STRIDE_16, STRIDE_16 + 1), frozen=STRIDE_8)
        widths = (32, 48, 64, 16, 16, 16)
        self.coarse = nn.Sequential(Branches(160, widths), Branches(128, widths), Branches(128, widths))
        self.side16, self.middle = conv(96, 128), nn.Sequential(Branches(128, widths), conv(128, 32))
        self.side8, self.fine = conv(32, 32), conv(32, 32, 3)
        self.head, self.auxiliary = map_head(32), nn.ModuleList([map_head(128), map_head(32)])
        self.hint = nn.Conv2d(128, JUDGE_WIDTH, 1)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        at8, at16, at32 = self.backbone(image)
        coarse = self.coarse(at32)
        joined = self.side16(at16) + F.interpolate(coarse, scale_factor=2)
        middle = self.middle(joined)
        outputs = {"map": self.head(self.fine(self.side8(at8) + F.interpolate(middle, scale_factor=2)))}
        if self.training:
            outputs |= {
                "first": self.auxiliary[0](coarse),
                "second": self.auxiliary[1](middle),
                "hint": self.hint(joined),
            }
        return outputs


class PlainMobileNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone, self.head = MobileNetV2((STRIDE_32,)), nn.Sequential(conv(320, 1280), map_head(1280))

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        return {"map": self.head(self.backbone(image)[0])}


class PaperEdgeLite(nn.Module):
    """One verdict a frame, which is a map of one cell. Auxiliary heads follow blocks 1 and 4, in training only."""

    def __init__(self) -> None:
        super().__init__()
        # The paper pools 3x3 with padding, which converts to an operator that the Edge TPU lacks.
        self.halve = halve = nn.MaxPool2d(2)
        self.stem = nn.Sequential(conv(3, 64, 7, 2), halve, conv(64, 64), conv(64, 192, 3), halve)
        blocks, inputs = [], 192
        for widths in PAPER_BLOCKS:
            blocks.append(Branches(inputs, widths))
            inputs = blocks[-1].outputs
        self.blocks, self.head = nn.ModuleList(blocks), map_head(inputs)
        self.auxiliary = nn.ModuleDict({str(number): map_head(blocks[number - 1].outputs) for number in (1, 4)})

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        x, outputs = self.stem(image - 0.45), {}
        for number, block in enumerate(self.blocks, 1):
            x = block(self.halve(x) if number == 6 else x)
            if self.training and str(number) in self.auxiliary:
                outputs[f"after{number}"] = self.auxiliary[str(number)](F.adaptive_avg_pool2d(x, 1))
        return outputs | {"map": self.head(F.avg_pool2d(x, (int(x.shape[2]), int(x.shape[3]))))}
