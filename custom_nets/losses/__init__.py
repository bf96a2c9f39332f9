"""Losses. Each takes logits and a label that may be soft, partial, and at a multiple of the logits' resolution."""

from custom_nets.losses.overlap import BceDiceLoss, DiceMseLoss
from custom_nets.losses.vascular import ArteryVeinLoss, SkeletonRecallLoss

__all__ = ["ArteryVeinLoss", "BceDiceLoss", "DiceMseLoss", "SkeletonRecallLoss"]
