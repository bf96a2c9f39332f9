"""Training batches that are cropped and augmented on the training device."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from tqdm import tqdm

from custom_nets.data.annotations import Annotations
from custom_nets.engines.teacher import Teacher
from custom_nets.errors import InputError
from custom_nets.ops.cuda_graphs import CudaGraphRunner
from custom_nets.transforms import RandomCrops
from custom_nets.transforms.item import Item

MAX_LOADER_THREADS = 8


class _PreparedImage(NamedTuple):
    image: Tensor
    """float16, with the field's mask as the last channel."""
    label: Tensor
    """uint8. For a partial label, the mask of each output's unknown pixels follows the outputs' planes."""
    is_partial: bool
    background: Tensor | None
    sampling_group: str


class _DeviceStore(NamedTuple):
    images: Tensor
    labels: Tensor
    image_sizes: Tensor
    cumulative_probabilities: Tensor | None


def _stack_padded(tensors: Sequence[Tensor], device: torch.device) -> Tensor:
    """Stack (channels, height, width) tensors, with zeros after the end of each axis."""
    shape = [max(sizes) for sizes in zip(*(tensor.shape for tensor in tensors), strict=True)]
    stack = tensors[0].new_zeros(len(tensors), *shape, device=device)
    for slot, tensor in zip(stack, tensors, strict=True):
        slot[: tensor.shape[0], : tensor.shape[1], : tensor.shape[2]] = tensor
    return stack


class DeviceBatches:
    """An epoch of `steps` random batches. Each image is prepared once, and then stays on the device.

    If any label is partial, a batch's label has twice the network's channels: the targets, then the unknown masks.

    Args:
        dataset: items with `image`, `fov_mask` and `label`, as `MatchLabeld` or `MergePartialLabelsd` returns them.
        crops: crops the batch from randomly chosen images.
        augmentations: applied to the batch's images, in order.
        teacher: fills the unknown parts of partial labels.
        group_weights: the relative frequency of each sampling group, 1 by default. None samples all images equally.
    """

    def __init__(
        self,
        dataset: Sequence[Item],
        crops: RandomCrops,
        augmentations: Sequence[Callable[[Tensor], Tensor]],
        batch_size: int,
        steps: int,
        device: torch.device | str,
        teacher: Teacher | None = None,
        group_weights: Mapping[str, float] | None = None,
    ) -> None:
        self.dataset = dataset
        self.crops = crops
        self.augmentations = augmentations
        self.batch_size = batch_size
        self.steps = steps
        self.device = torch.device(device)
        self.teacher = teacher
        self.group_weights = group_weights
        self._next_batch = CudaGraphRunner(self._sample_batch, self.device)

    def _prepare_image(self, index: int) -> _PreparedImage:
        item = self.dataset[index]
        label = torch.cat([item["label"], item["unknown"]]) if "unknown" in item else item["label"]
        return _PreparedImage(
            torch.cat([item["image"].half(), item["fov_mask"].half()]),
            (label * 255).round().byte(),
            "unknown" in item,
            item.get("background"),
            item.get("annotations", Annotations()).sampling_group,
        )

    def _compute_cumulative_probabilities(self, groups: Sequence[str]) -> Tensor | None:
        sizes = Counter(groups)
        if not self.group_weights or len(sizes) == 1:
            return None
        weights = torch.tensor([self.group_weights.get(group, 1) / sizes[group] for group in groups])
        if weights.min() < 0 or weights.max() == 0:
            raise InputError(f"group_weights must be non-negative, and positive for one of {sorted(sizes)}")
        return (weights.cumsum(0) / weights.sum()).to(self.device)

    def _apply_teacher(self, teacher: Teacher, prepared: Sequence[_PreparedImage], store: _DeviceStore) -> None:
        # The padded images have one size, for which cuDNN chooses its kernels once.
        for index, entry in enumerate(tqdm(prepared, "Pseudo-labelling", unit="image", leave=False)):
            label, unknown = store.labels[index].chunk(2)
            background = torch.zeros_like(unknown, dtype=torch.bool)
            if entry.background is not None:
                background[:, : entry.background.shape[1], : entry.background.shape[2]] = entry.background
            teacher.fill_label(store.images[index], label, unknown, background)

    @cached_property
    def _store(self) -> _DeviceStore:
        with ThreadPoolExecutor(min(MAX_LOADER_THREADS, torch.get_num_threads())) as pool:
            results = pool.map(self._prepare_image, range(len(self.dataset)))
            prepared = list(tqdm(results, "Preparing", len(self.dataset), unit="image", leave=False))
        store = _DeviceStore(
            _stack_padded([entry.image for entry in prepared], self.device),
            _stack_padded([entry.label for entry in prepared], self.device),
            torch.tensor([entry.image.shape[:0:-1] for entry in prepared], dtype=torch.float32, device=self.device),
            self._compute_cumulative_probabilities([entry.sampling_group for entry in prepared]),
        )
        if self.teacher and self.teacher.network is not None and any(entry.is_partial for entry in prepared):
            self._apply_teacher(self.teacher, prepared, store)
        return store

    def _sample_indices(self) -> Tensor:
        cumulative = self._store.cumulative_probabilities
        if cumulative is None:
            return torch.randint(len(self.dataset), (self.batch_size,), device=self.device)
        # `torch.multinomial` synchronises with the device, which a CUDA graph does not allow.
        return torch.searchsorted(cumulative[:-1], torch.rand(self.batch_size, device=self.device), right=True)

    def _sample_batch(self) -> dict[str, Tensor]:
        store = self._store
        crops, labels = self.crops(store.images, store.labels, store.image_sizes, self._sample_indices())
        images = crops[:, :-1]
        for augment in self.augmentations:
            images = augment(images)
        images = images * (crops[:, -1:] > 0.5)
        return {"image": images.contiguous(memory_format=torch.channels_last), "label": labels / 255}

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        return (self._next_batch() for _ in range(self.steps))
