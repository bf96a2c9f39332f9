"""Running the quality model on an image. It takes a few milliseconds, so it always runs on the CPU."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from scipy.special import expit

from custom_nets.enums import Modality
from custom_nets.networks.weights import load_weights
from custom_nets.types import FieldOfView, RetinalImage
from retina_vessels.inference.quality.features import compute_detail_features, pool_feature_map
from retina_vessels.inference.quality.motion_lines import find_motion_lines
from retina_vessels.inference.quality.network import QualityNetwork
from retina_vessels.inference.quality.thumbnail import Thumbnail, create_field_thumbnail, create_network_input
from retina_vessels.types import Assessment

NETWORK_PATH = Path(__file__).with_name("network.pt")
GRADER_PATH = Path(__file__).with_name("grader.json")
MIN_PATCH_FRACTION = 0.005  # of the field; a motion line covers 0.008
# Every photograph that DeepDRiD grades as good has at least 0.85, and 99 of ROSSA's 100 validation scans have 0.99.
MIN_RETINA_PROBABILITY = {Modality.FUNDUS: 0.8, Modality.OCTA: 0.98}
BRIGHTNESS_PERCENTILE = 90


class NetworkOutput(NamedTuple):
    """The mean of the network's outputs for a thumbnail and for its mirror image."""

    ungradable_logits: np.ndarray
    retina_probability: float
    degradation: float
    gradable_fraction: float
    pooled_features: np.ndarray


@dataclass(frozen=True)
class Grader:
    """A logistic regression for the probability that DeepDRiD's graders would call a photograph good."""

    weights: list[float]
    bias: float

    def predict(self, features: np.ndarray) -> np.ndarray:
        return expit(features @ self.weights + self.bias)


def _remove_small_patches(logits: np.ndarray, fov_mask: np.ndarray) -> np.ndarray:
    """Return `logits` with every ungradable patch under `MIN_PATCH_FRACTION` of the field made gradable."""
    is_ungradable = (logits > 0).view(np.uint8)
    patch_count, labels = cv2.connectedComponents(is_ungradable)
    is_small = np.bincount(labels[fov_mask], minlength=patch_count) < MIN_PATCH_FRACTION * fov_mask.sum()
    return np.where(is_small[labels], -abs(logits), logits)


@torch.inference_mode()
def run_network(network: QualityNetwork, thumbnail: Thumbnail) -> NetworkOutput:
    inputs = torch.from_numpy(create_network_input(thumbnail.shrink()))
    logits = network(torch.stack([inputs, inputs.flip(-1)]).contiguous(memory_format=torch.channels_last))
    mask_logits = ((logits.ungradable[0] + logits.ungradable[1].flip(-1)) / 2).numpy()
    fov_mask = cv2.resize(thumbnail.fov_mask.view(np.uint8), mask_logits.shape) > 0
    mask_logits = _remove_small_patches(mask_logits, fov_mask)
    return NetworkOutput(
        ungradable_logits=mask_logits,
        retina_probability=float(logits.retina.mean().sigmoid()),
        degradation=float(logits.degradation.mean().sigmoid()),
        gradable_fraction=float(np.mean(mask_logits[fov_mask] <= 0)),
        pooled_features=np.concatenate([pool_feature_map(maps.mean(0).numpy()) for maps in logits.feature_maps[:-1]]),
    )


def compute_grader_features(thumbnail: Thumbnail, output: NetworkOutput) -> np.ndarray:
    return np.concatenate([compute_detail_features(thumbnail), np.sqrt(output.pooled_features)])


def compute_score(output: NetworkOutput, grade: float) -> float:
    """Combine the network's output with the `grade` of the visible retina, from 0 to 1."""
    return output.retina_probability * output.gradable_fraction * grade


def _restore_mask(logits: np.ndarray, field: FieldOfView, fov_mask: np.ndarray) -> np.ndarray | None:
    """Return the image-sized mask of the positive logits in the field, or None if it is empty."""
    if logits.max() <= 0:
        return None
    mask = np.zeros_like(fov_mask)
    mask[field.box] = cv2.resize(logits, mask[field.box].shape[::-1]) > 0
    mask &= fov_mask
    return mask if mask.any() else None


def load_network(path: Path = NETWORK_PATH) -> QualityNetwork:
    network = QualityNetwork().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    load_weights(network, path)
    return network.eval()


@cache
def _load_model() -> tuple[QualityNetwork, Grader]:
    parameters = json.loads(GRADER_PATH.read_bytes())
    return load_network(), Grader(parameters["weights"], parameters["bias"])


def assess_image(image: RetinalImage, modality: Modality, field: FieldOfView, fov_mask: np.ndarray) -> Assessment:
    """Assess an image within its `field`, whose image-sized mask is `fov_mask`."""
    network, grader = _load_model()
    thumbnail = create_field_thumbnail(image.pixels, field)
    output = run_network(network, thumbnail)
    is_retina = output.retina_probability >= MIN_RETINA_PROBABILITY[modality]
    # The network learnt the ungradable area of retinas only.
    ungradable_mask = _restore_mask(output.ungradable_logits, field, fov_mask) if is_retina else None
    motion_fraction = 0.0
    if modality is Modality.FUNDUS:
        grade = float(grader.predict(compute_grader_features(thumbnail, output)))
    else:
        grade = 1 - output.degradation
        if is_retina and (lines := find_motion_lines(image.pixels, fov_mask)).any():
            motion_fraction = float(lines.sum() / fov_mask.sum())
            ungradable_mask = lines if ungradable_mask is None else lines | ungradable_mask
            output = output._replace(gradable_fraction=float(1 - ungradable_mask.sum() / fov_mask.sum()))
    levels = thumbnail.pixels[::4, ::4][thumbnail.fov_mask[::4, ::4]].max(1)
    return Assessment(
        score=compute_score(output, grade),
        is_retina=is_retina,
        degradation=output.degradation,
        brightness=float(np.percentile(levels, BRIGHTNESS_PERCENTILE) / 255),
        motion_fraction=motion_fraction,
        ungradable_mask=ungradable_mask,
    )
