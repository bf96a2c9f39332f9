"""Postprocessing that bridges gaps in vessels, on the logits at network resolution."""

import cv2
import numpy as np
import torch
from monai.transforms import Transform
from scipy.special import expit, logit

from custom_nets.errors import InputError
from custom_nets.imaging.skeletons import thin
from custom_nets.transforms.item import Item

BRIDGE_MARGIN = 2.0  # logits above the threshold
DIRECTION_RADIUS = 7  # pixels of skeleton around an endpoint that give its direction
MIN_DIRECTION_PIXELS = 6
RAY_ANGLES = np.radians([0, -10, 10, -20, 20, -30, 30])
MAX_TIP_LENGTH = 6  # pixels from a skeleton's endpoint to the end of its mask


def _find_endpoints(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (count, 2) pixel indices (x, y) of the skeleton's endpoints, and the angle in which each one points."""
    skeleton = thin(mask).view(np.uint8)
    neighbourhood_sizes = cv2.boxFilter(skeleton, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    rows, columns = np.nonzero(skeleton & (neighbourhood_sizes == 2))
    components = np.pad(cv2.connectedComponents(skeleton)[1], DIRECTION_RADIUS)
    offsets = np.arange(-DIRECTION_RADIUS, DIRECTION_RADIUS + 1)
    windows = np.lib.stride_tricks.sliding_window_view(components, (len(offsets), len(offsets)))[rows, columns]
    is_same_component = windows == windows[:, DIRECTION_RADIUS, DIRECTION_RADIUS, None, None]
    angles = np.arctan2(-is_same_component.sum(2) @ offsets, -is_same_component.sum(1) @ offsets)
    has_direction = is_same_component.sum((1, 2)) >= MIN_DIRECTION_PIXELS
    return np.stack([columns, rows], 1)[has_direction], angles[has_direction]


def find_bridges(logits: np.ndarray, threshold: float, max_gap: int, min_probability: float) -> np.ndarray:
    """The (count, 2, 2) start and end pixels (x, y) of the straight lines that continue a vessel across a gap.

    Rays leave each endpoint of the mask `logits > threshold`, close to the vessel's direction. Of those that reach the
    mask again within `max_gap` pixels, the one with the highest mean probability is accepted, if that mean is at least
    `min_probability`.
    """
    mask = logits > threshold
    endpoints, angles = _find_endpoints(mask)
    ray_angles = angles[:, None, None] + RAY_ANGLES[:, None]
    steps = np.arange(MAX_TIP_LENGTH + max_gap + 1)
    x = np.rint(endpoints[:, :1, None] + steps * np.cos(ray_angles)).astype(int).clip(0, mask.shape[1] - 1)
    y = np.rint(endpoints[:, 1:, None] + steps * np.sin(ray_angles)).astype(int).clip(0, mask.shape[0] - 1)
    is_vessel = mask[y, x]
    has_left = np.logical_or.accumulate(~is_vessel, -1)
    has_arrived = np.logical_or.accumulate(has_left & is_vessel, -1)
    is_gap = has_left & ~has_arrived
    gap_lengths = is_gap.sum(-1)
    is_valid = has_left[..., MAX_TIP_LENGTH] & has_arrived[..., -1] & (gap_lengths <= max_gap)
    scores = is_valid * (expit(logits[y, x]) * is_gap).sum(-1) / gap_lengths.clip(min=1)
    accepted = np.flatnonzero(scores.max(1) >= min_probability)
    rays = scores[accepted].argmax(1)
    arrivals = has_arrived[accepted, rays].argmax(-1)
    ends = np.stack([x[accepted, rays, arrivals], y[accepted, rays, arrivals]], 1)
    return np.stack([endpoints[accepted], ends], 1)


class BridgeGapsd(Transform):
    """Raise the logits at `pred` across short gaps in vessels. It precedes `RestoreToInputd`.

    The logits of a network with several classes pass through unchanged.

    Args:
        threshold: the probability at a vessel's edge, as in `RestoreToInputd`.
        max_gap: the longest gap to bridge, in pixels at the network's resolution. 0 disables bridging.
        gap_threshold: the minimum mean probability along a bridge.
    """

    def __init__(self, threshold: float, max_gap: int, gap_threshold: float) -> None:
        if max_gap < 0 or not 0 < gap_threshold <= 1:
            raise InputError(f"expected max_gap >= 0 and 0 < gap_threshold <= 1, got {max_gap} and {gap_threshold}")
        self.threshold = threshold
        self.max_gap = max_gap
        self.gap_threshold = gap_threshold

    def __call__(self, data: Item) -> Item:
        if len(data["pred"]) > 1 or not self.max_gap:
            return data
        logits = data["pred"][0].float().cpu().numpy().copy()
        threshold = float(logit(self.threshold))
        bridge_mask = np.zeros(logits.shape, np.uint8)
        for start, end in find_bridges(logits, threshold, self.max_gap, self.gap_threshold).tolist():
            cv2.line(bridge_mask, start, end, (1,), 1, cv2.LINE_4)  # a diagonal step would break when it is upsampled
        np.maximum(logits, threshold + BRIDGE_MARGIN, out=logits, where=bridge_mask > 0)
        return {**data, "pred": torch.from_numpy(logits)[None].to(data["pred"].device)}
