"""Self-training: a trained network labels what the training images have no labels for."""

import hashlib

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.engines.predictor import Predictor
from custom_nets.errors import InputError


class Teacher:
    """Fill the unknown pixels of a training label where a network is confident.

    Args:
        network: the teacher on its device, or None for no self-training.
        confidence: a pixel is foreground above this probability, and background below one minus it.
        views: the number of flips and transposes to average, as in `Predictor`.
        min_area: isolated detections of fewer pixels, at the network's resolution, are labelled as background.
    """

    def __init__(self, network: nn.Module | None, confidence: float = 0.85, views: int = 4, min_area: int = 0) -> None:
        if not 0.5 <= confidence < 1:
            raise InputError(f"the teacher's confidence must be at least 0.5 and below 1, got {confidence}")
        self.network = network
        self.confidence = confidence
        self.predictor = Predictor(views=views)
        self.min_area = min_area

    @property
    def options(self) -> dict[str, object]:
        """What determines the pseudo-labels, for `Resume` to compare."""
        if self.network is None:
            return {"weights": None}
        digest = hashlib.sha256()
        for tensor in self.network.parameters():
            digest.update(tensor.detach().float().cpu().numpy().tobytes())
        return {"weights": digest.hexdigest()[:12], "confidence": self.confidence, "views": self.predictor.views}

    def _find_small_detections(self, probabilities: Tensor, min_area: int) -> Tensor:
        planes = []
        for mask in (probabilities > 1 - self.confidence).byte().cpu().numpy():
            _, components, statistics, _ = cv2.connectedComponentsWithStats(mask)
            planes.append((statistics[:, cv2.CC_STAT_AREA] < min_area)[components.astype(np.intp)])
        return torch.from_numpy(np.stack(planes)).to(probabilities.device)

    @torch.no_grad()
    def fill_label(self, image: Tensor, label: Tensor, unknown: Tensor, background: Tensor) -> None:
        """Update `label` and `unknown` in place. All have the shape (channels, height, width).

        Args:
            image: the network's input, with the field's mask as its last channel.
            label: uint8, from 0 to 255, at a multiple of the image's size.
            unknown: uint8, 255 where `label` has no meaning.
            background: true where a background mask applies. Where the teacher contradicts it, as on a vessel that
                crosses a lesion, the pixel becomes unknown.
        """
        if self.network is None or not unknown.any():
            return
        logits = self.predictor(image[None, :-1].float(), self.network)
        fov_mask = F.interpolate(image[None, -1:].float(), label.shape[1:])[0]
        probabilities = F.interpolate(logits, label.shape[1:], mode="bilinear")[0].sigmoid() * fov_mask
        if self.min_area:
            detail = label.shape[-1] // image.shape[-1]
            probabilities[self._find_small_detections(probabilities, self.min_area * detail**2)] = 0
        is_foreground = probabilities > self.confidence
        is_confident = is_foreground | (probabilities < 1 - self.confidence)
        # An output with no detection at all stays unknown, since the teacher may have missed the structure.
        is_filled = (unknown > 0) & is_confident & is_foreground.any((1, 2), keepdim=True)
        label.masked_fill_(is_filled & is_foreground, 255)
        unknown.masked_fill_(is_filled, 0)
        unknown.masked_fill_(background & is_foreground, 255)
