"""MobileNetV2 with its batch norms frozen into the convolutions, which is what makes CPU training quick."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tools.nets.layers import conv

PRETRAINED = "timm/mobilenetv2_100.ra_in1k"
# Output channels, blocks and first stride of each stage.
STAGES = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
# How many blocks lie up to the end of each stride.
STRIDE_4, STRIDE_8, STRIDE_16, STRIDE_32 = 3, 6, 13, 17


class FrozenDepthwise(torch.autograd.Function):
    """A 3x3 depthwise convolution whose gradient is a forward convolution: oneDNN's own is several times slower."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, stride: int) -> Tensor:
        ctx.weight, ctx.stride, ctx.shape = weight.to(x.dtype), stride, x.shape
        return F.conv2d(x, ctx.weight, bias.to(x.dtype), stride, 1, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        if ctx.stride > 1:
            spread = torch.empty(
                ctx.shape, dtype=gradient.dtype, device=gradient.device, memory_format=torch.channels_last
            )
            spread.zero_()[:, :, :: ctx.stride, :: ctx.stride] = gradient
            gradient = spread
        return F.conv2d(gradient, ctx.weight.flip(2, 3), None, 1, 1, groups=len(ctx.weight)), None, None, None


class FoldedConv(nn.Module):
    """A convolution and a frozen batch norm. The gain stays apart so that one learning rate suits all channels."""

    gain: Tensor

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1, relu: bool = True):
        super().__init__()
        self.weight = nn.Parameter(nn.init.kaiming_normal_(torch.empty(outputs, inputs // groups, kernel, kernel)))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.register_buffer("gain", torch.ones(outputs))
        self.stride, self.padding, self.groups, self.relu = stride, kernel // 2, groups, relu
        self.requires_grad_(groups == 1)

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight * self.gain[:, None, None, None]
        if self.groups > 1 and x.requires_grad:
            x = FrozenDepthwise.apply(x, weight, self.bias, self.stride)
        else:
            x = F.conv2d(x, weight, self.bias, self.stride, self.padding, groups=self.groups)
        return F.relu6(x, inplace=True) if self.relu else x

    def load(self, state: dict[str, Tensor], kernel: str, norm: str) -> None:
        self.gain.copy_(state[f"{norm}.weight"] / (state[f"{norm}.running_var"] + 1e-5).sqrt())
        self.weight.data.copy_(state[f"{kernel}.weight"])
        self.bias.data.copy_(state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * self.gain)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int):
        super().__init__()
        wide = inputs * expansion
        expand = [FoldedConv(inputs, wide)] if expansion > 1 else []
        self.convs = nn.Sequential(
            *expand, FoldedConv(wide, wide, 3, stride, groups=wide), FoldedConv(wide, outputs, relu=False)
        )
        self.residual = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.convs(x)
        return x + y if self.residual else y


class MobileNetV2(nn.Module):
    """Takes RGB in 0..1 and returns the feature map after each block count in `taps`."""

    def __init__(self, taps: tuple[int, ...], frozen: int = STRIDE_4):
        super().__init__()
        self.taps = taps
        self.stem: nn.Module = FoldedConv(3, 32, 3, 2)
        blocks, self.names, inputs = [], [], 32
        for stage, (outputs, count, stride) in enumerate(STAGES):
            for index in range(count):
                blocks.append(Block(inputs, outputs, 1 if index else stride, 6 if stage else 1))
                self.names.append(f"blocks.{stage}.{index}")
                inputs = outputs
        self.blocks = nn.ModuleList(blocks[: max(taps)])
        for part in (self.stem, *self.blocks[:frozen]):
            part.requires_grad_(False)

    def forward(self, image: Tensor) -> list[Tensor]:
        x, maps = self.stem(image - 0.45), []
        for count, block in enumerate(self.blocks, 1):
            x = block(x)
            if count in self.taps:
                maps.append(x)
        return maps

    def load_imagenet(self) -> None:
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        state = load_file(hf_hub_download(PRETRAINED, "model.safetensors"))
        self.stem.load(state, "conv_stem", "bn1")
        # ImageNet's per-channel normalisation moves into the stem, leaving one subtraction in `forward`.
        mean, deviation = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
        self.stem.weight.data /= deviation[:, None, None]
        self.stem.bias.data += (self.stem.weight.data * (0.45 - mean)[:, None, None]).sum((1, 2, 3)) * self.stem.gain
        for name, block in zip(self.names, self.blocks, strict=False):
            convs = [module for module in block.modules() if isinstance(module, FoldedConv)]
            parts = ("conv_pw", "conv_dw", "conv_pwl") if len(convs) == 3 else ("conv_dw", "conv_pw")
            for number, (folded, part) in enumerate(zip(convs, parts, strict=True), 1):
                folded.load(state, f"{name}.{part}", f"{name}.bn{number}")


class QuickMobileNetV2(MobileNetV2):
    """Reaches stride 4 in three plain convolutions. The half-size maps that this skips are costly on a large input."""

    def __init__(self, taps: tuple[int, ...]):
        super().__init__(taps, frozen=0)
        patches = nn.Sequential(nn.Conv2d(3, 32, 4, 4, bias=False), nn.BatchNorm2d(32), nn.ReLU6())
        self.stem = nn.Sequential(patches, conv(32, 32, 3), conv(32, 24, 3)[:2])
        for index in range(STRIDE_4):
            self.blocks[index] = nn.Identity()

    def load_imagenet(self) -> None:
        (whole := MobileNetV2(self.taps)).load_imagenet()
        self.blocks[STRIDE_4:].load_state_dict(whole.blocks[STRIDE_4:].state_dict())

    def imitate(self, batches: Iterable[Tensor]) -> None:
        """Teach the stem to give what the pretrained blocks that it replaces would."""
        (teacher := MobileNetV2((STRIDE_4,))).load_imagenet()
        optimiser = torch.optim.Adam(self.stem.parameters(), 0.01)
        for step, images in enumerate(batches):
            optimiser.param_groups[0]["lr"] = 0.03 / (1 + step / 100)
            optimiser.zero_grad()
            F.smooth_l1_loss(self.stem(images - 0.45), teacher(images)[0]).backward()
            optimiser.step()
