"""PG-Mamba's downsampling and upsampling layers. Features are (batch, height, width, channels)."""

from torch import Tensor, nn

from custom_nets.ops.compilation import CompilableModule


class PatchEmbed(nn.Module):
    """Embed each patch of a (batch, channels, height, width) image as a feature vector."""

    def __init__(self, in_channels: int, channels: int, patch_size: int) -> None:
        super().__init__()
        self.proj = nn.Conv2d(in_channels, channels, patch_size, stride=patch_size)
        self.norm = nn.LayerNorm(channels)

    def forward(self, image: Tensor) -> Tensor:
        return self.norm(self.proj(image).permute(0, 2, 3, 1))


class PatchMerge(nn.Module):
    """Halve the height and width, and double the channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduction = nn.Linear(4 * channels, 2 * channels, bias=False)
        self.norm = nn.LayerNorm(4 * channels)

    def forward(self, pixels: Tensor) -> Tensor:
        cells = pixels.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).permute(0, 1, 3, 4, 2, 5)
        # Cast to the input's dtype, so that the residual stream stays in float32 under autocast.
        return self.reduction(self.norm(cells.flatten(3))).to(pixels.dtype)


class PatchExpand(CompilableModule):
    """Multiply the height and width by `factor`."""

    def __init__(self, channels: int, out_channels: int, factor: int) -> None:
        super().__init__()
        self.factor = factor
        self.expand = nn.Linear(channels, factor**2 * out_channels, bias=False)
        self.norm = nn.LayerNorm(out_channels)

    def forward(self, pixels: Tensor) -> Tensor:
        cells = self.expand(pixels).unflatten(-1, (self.factor, self.factor, -1))
        return self.norm(cells.transpose(2, 3).flatten(3, 4).flatten(1, 2))
