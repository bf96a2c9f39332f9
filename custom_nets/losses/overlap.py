"""The losses of the VFGS-Net and PG-Mamba papers."""

from monai.losses import DiceLoss
from torch import Tensor, nn
from torch.nn import functional as F

CERTAIN_BACKGROUND_LOGIT = -30.0


def align_with_label(logits: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
    """Float32 logits at the label's size, and targets of the same shape.

    A partial label has twice the logits' channels, of which the second half marks unknown pixels. These become
    background in both results, so that they add no loss and get no gradient.
    """
    logits = logits.float().contiguous()
    if logits.shape[2:] != label.shape[2:]:
        logits = F.interpolate(logits, label.shape[2:], mode="bilinear")
    if label.shape[1] != 2 * logits.shape[1]:
        return logits, label
    target, unknown = label.chunk(2, 1)
    is_unknown = unknown > 0.5
    return logits.masked_fill(is_unknown, CERTAIN_BACKGROUND_LOGIT), target.masked_fill(is_unknown, 0)


class BceDiceLoss(nn.Module):
    """VFGS-Net's loss (equations 17 to 19): cross-entropy with vessels weighted by `vessel_weight`, plus Dice."""

    def __init__(self, vessel_weight: float = 1.0) -> None:
        super().__init__()
        self.vessel_weight = vessel_weight
        self.dice = DiceLoss(sigmoid=True, batch=True, smooth_nr=1e-7, smooth_dr=1e-7)

    def forward(self, logits: Tensor, label: Tensor) -> Tensor:
        logits, target = align_with_label(logits, label)
        entropy = F.binary_cross_entropy_with_logits(logits, target, pos_weight=logits.new_full((), self.vessel_weight))
        return entropy + self.dice(logits, target)


class DiceMseLoss(nn.Module):
    """PG-Mamba's loss: half soft Dice for each image, half the squared error of the probabilities."""

    def __init__(self) -> None:
        super().__init__()
        self.dice = DiceLoss(smooth_nr=1e-6, smooth_dr=1e-6)

    def forward(self, logits: Tensor, label: Tensor) -> Tensor:
        logits, target = align_with_label(logits, label)
        probability = logits.sigmoid()
        return 0.5 * self.dice(probability, target) + 0.5 * F.mse_loss(probability, target)
