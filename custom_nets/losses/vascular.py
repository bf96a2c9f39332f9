"""Loss terms for the connectivity and the class of vessels, each added to `BceDiceLoss`."""

from monai.losses.cldice import soft_skel
from torch import Tensor
from torch.nn import functional as F

from custom_nets.losses.overlap import BceDiceLoss, align_with_label

SKELETON_ITERATIONS = 8  # erosions, enough for vessels up to 17 pixels wide at the network's resolution


def _compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1)


class SkeletonRecallLoss(BceDiceLoss):
    """Add `skeleton_weight` times the miss rate on the label's skeleton, in which every calibre counts equally.

    The term is that of Kirchhoff et al. (ECCV 2024), with a soft skeleton that is computed on the device.
    """

    def __init__(self, vessel_weight: float = 1.0, skeleton_weight: float = 0.1) -> None:
        super().__init__(vessel_weight)
        self.skeleton_weight = skeleton_weight

    def forward(self, logits: Tensor, label: Tensor) -> Tensor:
        aligned_logits, target = align_with_label(logits, label)
        skeleton = soft_skel(F.avg_pool2d(target, target.shape[-1] // logits.shape[-1]), SKELETON_ITERATIONS)
        miss_rate = _compute_weighted_mean(1 - logits.float().sigmoid(), skeleton)
        return super().forward(aligned_logits, target) + self.skeleton_weight * miss_rate


class ArteryVeinLoss(BceDiceLoss):
    """Add `class_weight` times the cross-entropy of artery (channel 0) against vein (channel 1) on labelled vessels.

    Crossings, which are in both classes, have no weight in that term.
    """

    def __init__(self, vessel_weight: float = 1.0, class_weight: float = 1.0) -> None:
        super().__init__(vessel_weight)
        self.class_weight = class_weight

    def forward(self, logits: Tensor, label: Tensor) -> Tensor:
        aligned_logits, target = align_with_label(logits, label)
        difference = target[:, 0] - target[:, 1]
        scores = aligned_logits[:, 0] - aligned_logits[:, 1]
        entropy = F.binary_cross_entropy_with_logits(scores, (difference > 0).float(), reduction="none")
        # The root raises the weight of thin vessels, which cover only part of a pixel.
        class_loss = _compute_weighted_mean(entropy, difference.abs().sqrt())
        return super().forward(aligned_logits, target) + self.class_weight * class_loss
