"""The input of the store stage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from custom_nets.types import PixelSpacing, RetinalImage
from retina_vessels.results.layers import Annotation
from retina_vessels.types import Row


@dataclass(frozen=True)
class Drawing:
    """The content of an image's previews and overlay."""

    image: RetinalImage | None
    fov_mask: np.ndarray
    masks: Mapping[str, np.ndarray]
    """By `Structure`."""
    annotations: Sequence[Annotation] = ()


@dataclass(frozen=True)
class Analysis:
    """All that was computed for one input. A failed one has only its row."""

    row: Row
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The masks and the probability map, by column."""
    drawing: Drawing | None = None
    spacing: PixelSpacing | None = None
