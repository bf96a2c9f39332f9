"""Transforms from a file to a network's input, from its logits back to the file's pixels, and for augmentation."""

from custom_nets.transforms.anatomy import ExtractAnatomyd, RestoreAnatomyd, ScoreAnatomyd
from custom_nets.transforms.angiogram_artefacts import RandomBlackLevel, RandomMotionLines, RandomShadows, RandomSpeckle
from custom_nets.transforms.aperture import RandomApertureCrops, RandomFringe
from custom_nets.transforms.connectivity import BridgeGapsd
from custom_nets.transforms.contrast import AddClahed, EnhanceAngiogramd, ScaleToPercentiled, SubtractBackgroundd
from custom_nets.transforms.cropping import CropToFieldd, MatchLabeld
from custom_nets.transforms.crops import RandomCrops
from custom_nets.transforms.files import ReadImaged, ReadLabeld
from custom_nets.transforms.label_map import AsLabelMapd
from custom_nets.transforms.label_offset import CorrectLabelOffsetd
from custom_nets.transforms.lesions import RandomLesions
from custom_nets.transforms.metrics import Scored
from custom_nets.transforms.partial_labels import MergePartialLabelsd, ReadOptionalLabeld
from custom_nets.transforms.photometric import (
    RandomBlur,
    RandomChannel,
    RandomColour,
    RandomContrast,
    RandomGamma,
    RandomNoise,
)
from custom_nets.transforms.restoring import RestoreToInputd

__all__ = [
    "AddClahed",
    "AsLabelMapd",
    "BridgeGapsd",
    "CorrectLabelOffsetd",
    "CropToFieldd",
    "EnhanceAngiogramd",
    "ExtractAnatomyd",
    "MatchLabeld",
    "MergePartialLabelsd",
    "RandomApertureCrops",
    "RandomBlackLevel",
    "RandomBlur",
    "RandomChannel",
    "RandomColour",
    "RandomContrast",
    "RandomCrops",
    "RandomFringe",
    "RandomGamma",
    "RandomLesions",
    "RandomMotionLines",
    "RandomNoise",
    "RandomShadows",
    "RandomSpeckle",
    "ReadImaged",
    "ReadLabeld",
    "ReadOptionalLabeld",
    "RestoreAnatomyd",
    "RestoreToInputd",
    "ScaleToPercentiled",
    "ScoreAnatomyd",
    "Scored",
    "SubtractBackgroundd",
]
