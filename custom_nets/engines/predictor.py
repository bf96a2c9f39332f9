"""The inferer: tiling, test-time augmentation and mixed precision."""

import math
import warnings
from collections.abc import Callable

import torch
from monai.inferers import Inferer, sliding_window_inference
from monai.utils import str2bool
from torch import Tensor

from custom_nets.errors import FallbackWarning, InputError
from custom_nets.ops.execution import ExecutionMode, select_execution_mode
from custom_nets.ops.precision import get_autocast_dtype

MAX_GPU_BATCH_PIXELS = 20 * 512 * 512
FULL_BATCH_GPU_BYTES = 16 * 2**30  # a GPU with less memory takes proportionally fewer pixels
FLIP_DIMS = ((), (3,), (2,), (2, 3))
VIEW_COUNTS = (1, 2, 4, 8)

type Network = Callable[[Tensor], Tensor]


class Predictor(Inferer):
    """Compute float32 logits for a batch of (batch, channels, height, width) images.

    The first image or tile validates `mixed_precision` and `fuse` against plain PyTorch.

    Args:
        tile: the tile size in pixels, or None to process the whole image at once.
        overlap: the fraction of a tile that overlaps its neighbour.
        blend: `constant` averages overlapping tiles; `gaussian` gives their centres more weight.
        views: test-time augmentation: 1 for none, 2 or 4 to average over flips, or 8 to add their transposes.
        mixed_precision: use half precision on a GPU.
        fuse: compile the blocks, once per input shape. The compile time is recovered only over thousands of images.
        shrink: reduce the tile size to the smallest that covers the image, so that all overlaps are equal.
    """

    def __init__(
        self,
        tile: int | None = None,
        overlap: float = 0.5,
        blend: str = "constant",
        views: int = 1,
        mixed_precision: bool = True,
        fuse: bool = False,
        shrink: bool = False,
    ) -> None:
        if views not in VIEW_COUNTS:
            raise InputError(f"views must be one of {VIEW_COUNTS}, got {views!r}")
        self.tile = tile
        self.overlap = overlap
        self.blend = blend
        self.views = views
        # MONAI's command line passes `false` as a string.
        self.mixed_precision = str2bool(str(mixed_precision))
        self.fuse = str2bool(str(fuse or False))
        self.shrink = str2bool(str(shrink))
        self._modes: dict[torch.device, ExecutionMode] = {}
        self._max_batch_size: int | None = None

    def _get_tile_length(self, image_length: int, tile: int) -> int:
        if image_length <= tile or not self.shrink:
            return min(image_length, tile)
        stride_count = math.ceil((image_length - tile) / int(tile * (1 - self.overlap)))
        padded_length = image_length + stride_count  # MONAI rounds each stride down, by up to one pixel
        return min(tile, math.ceil(padded_length / (1 + stride_count * (1 - self.overlap))))

    @staticmethod
    def _get_tile_batch_size(device: torch.device, tile: int) -> int:
        if device.type != "cuda":
            return 1  # a CPU is fastest when the activations fit in its caches
        memory_fraction = min(1, torch.cuda.get_device_properties(device).total_memory / FULL_BATCH_GPU_BYTES)
        return max(1, int(MAX_GPU_BATCH_PIXELS * memory_fraction) // tile**2)

    def _predict_tiles(self, images: Tensor, network: Network) -> Tensor:
        if self.tile is None or max(images.shape[2:]) <= self.tile:
            return self._run_network(images, network)
        logits = sliding_window_inference(
            images,
            roi_size=[self._get_tile_length(length, self.tile) for length in images.shape[2:]],
            sw_batch_size=self._get_tile_batch_size(images.device, self.tile),
            predictor=lambda tiles: self._run_network(tiles, network),
            overlap=self.overlap,
            mode=self.blend,
        )
        assert isinstance(logits, Tensor)
        return logits

    def _predict_view(self, view_index: int, images: Tensor, network: Network) -> Tensor:
        if view_index >= len(FLIP_DIMS):
            return self._predict_view(view_index - len(FLIP_DIMS), images.mT, network).mT
        dims = FLIP_DIMS[view_index]
        return self._predict_tiles(images.flip(dims), network).flip(dims)

    def _validate_mode(self, images: Tensor, network: Network) -> ExecutionMode:
        def compute_logits(mode: ExecutionMode) -> Tensor:
            with torch.no_grad(), mode.activate(images.device):
                return network(images[:1])

        dtype = get_autocast_dtype(images.device) if self.mixed_precision else None
        return select_execution_mode(ExecutionMode(dtype, self.fuse), compute_logits)

    def _run_network(self, images: Tensor, network: Network) -> Tensor:
        """Run a batch in the validated mode. If the device runs out of memory, halve this batch and all later ones."""
        if self._max_batch_size is not None and len(images) > self._max_batch_size:
            return torch.cat([self._run_network(part, network) for part in images.split(self._max_batch_size)])
        if images.device not in self._modes:
            self._modes[images.device] = self._validate_mode(images, network)
        try:
            with self._modes[images.device].activate(images.device):
                return network(images).float()
        except torch.OutOfMemoryError:
            if len(images) == 1:
                raise
        # Outside the handler, whose traceback keeps the failed pass's tensors allocated.
        self._max_batch_size = len(images) // 2
        warnings.warn(
            f"out of memory on {images.device}; reducing the batch to {self._max_batch_size}",
            FallbackWarning,
            stacklevel=2,
        )
        return self._run_network(images, network)

    def __call__(self, inputs: Tensor, network: Network, *args: object, **kwargs: object) -> Tensor:
        return torch.stack([self._predict_view(index, inputs, network) for index in range(self.views)]).mean(0)
