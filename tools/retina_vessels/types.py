"""The value types that pass between the stages: read, preprocess, predict, postprocess, measure and store."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from custom_nets.enums import Laterality, Modality

if TYPE_CHECKING:  # `--help` must not import NumPy
    import numpy as np

    from custom_nets.types import FieldOfView, Landmarks, Point, ScoreMap

type Source = Path | np.ndarray
type Cell = str | int | float | None
type Row = dict[str, Cell]

ARRAY_ORIGIN = "an array"

DEFAULT_BUNDLES = {Modality.FUNDUS: "vfgsnet_fundus", Modality.OCTA: "pgmamba_rossa"}
"""The bundle that gives each modality's vessel mask, unless the user names another."""

AUXILIARY_BUNDLES: dict[Modality, str] = {Modality.FUNDUS: "vfgsnet_anatomy", Modality.OCTA: "pgmamba_capillaries"}
"""The bundle that adds each modality's other structures to the vessel mask."""


class Structure(StrEnum):
    """What a mask marks."""

    VESSEL = "vessel"
    ARTERY = "artery"
    VEIN = "vein"
    DISC = "disc"
    CAPILLARY = "capillary"
    FAZ = "faz"
    UNGRADABLE = "ungradable"
    """The part of the field that cannot be judged, and is not measured. An image with none has no such mask."""


class Status(StrEnum):
    OK = "ok"
    SUSPECT = "suspect"
    FAILED = "failed"


class Companion(StrEnum):
    """A file that `measure` pairs with a vessel mask, other than the mask of another `Structure`."""

    IMAGE = "image"
    FIELD = "field"


def _create_empty_landmarks() -> Landmarks:
    from custom_nets.types import Landmarks

    return Landmarks()


@dataclass(frozen=True)
class ImageMetadata:
    """An image's row of the user's table."""

    pixel_size_um: float | None = None
    field_mm: float | None = None
    axial_length_mm: float | None = None
    assumed_axial_length_mm: float | None = None
    centre: Point | None = None
    landmarks: Landmarks = field(default_factory=_create_empty_landmarks)
    laterality: Laterality | None = None
    subject_id: str | None = None
    cells: Mapping[str, Cell] = field(default_factory=dict)
    """Every column but `file`, to copy to results.csv."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class ImageRecord:
    """One input of a cohort: an image to segment, or a mask to measure."""

    name: str
    source: Source
    metadata: ImageMetadata = field(default_factory=ImageMetadata)
    companions: Mapping[str, Source] = field(default_factory=dict)
    """By `Companion` or `Structure`."""
    error: str | None = None
    """Why a companion is missing, which fails this input only."""
    notes: tuple[str, ...] = ()

    @cached_property
    def origin(self) -> str:
        """The absolute path, with the file's own name even if it is a symbolic link."""
        return str(self.source.parent.resolve() / self.source.name) if isinstance(self.source, Path) else ARRAY_ORIGIN


@dataclass(frozen=True)
class Segmentation:
    """The masks and landmarks of one image. Every array is (height, width) at the image's size."""

    masks: Mapping[str, np.ndarray]
    """By `Structure`. `Structure.VESSEL` is always present."""
    fov_mask: np.ndarray
    field_of_view: FieldOfView | None = None
    """None if the field was given as a mask."""
    probabilities: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Of the masks that a network gave directly."""
    landmarks: Landmarks = field(default_factory=_create_empty_landmarks)
    artery_scores: ScoreMap | None = None
    """From an anatomy bundle, for classifying the vessel mask."""
    bundle_name: str | None = None
    """The bundle that gave the vessel mask."""
    classes: Mapping[str, np.ndarray] = field(default_factory=dict)
    """That bundle's own class masks, if it declares classes. Their names need not be a `Structure`."""
    notes: tuple[str, ...] = ()
    """Sentences for the row's message."""
    quality_score: float | None = None
    """Of the image, from 0 to 1. None for a user's masks."""


@dataclass(frozen=True)
class Assessment:
    """The quality model's output for one image. Its numbers are from 0 to 1."""

    score: float
    is_retina: bool
    degradation: float
    """The severity of blur, haze and noise."""
    brightness: float
    motion_fraction: float
    """Of an angiogram's field, in motion lines."""
    ungradable_mask: np.ndarray | None
    """At the image's size. None if the whole field is gradable."""


class IssueCode(StrEnum):
    WRONG_MODALITY = "wrong_modality"
    NO_FIELD = "no_field"
    SEVERAL_FIELDS = "several_fields"
    IS_A_MASK = "is_a_mask"
    DARK = "dark"
    LOW_RESOLUTION = "low_resolution"
    BLURRED = "blurred"
    OCCLUDED = "occluded"
    MOTION_LINES = "motion_lines"
    POOR_QUALITY = "poor_quality"
    NOT_A_RETINA = "not_a_retina"
    IMPLAUSIBLE_VESSELS = "implausible_vessels"
    NOT_A_MASK = "not_a_mask"
    EMPTY_MASK = "empty_mask"
    INVERTED_MASK = "inverted_mask"


@dataclass(frozen=True)
class QualityIssue:
    """A reason not to trust an image's measurements, with the score and the threshold behind it, if there is one."""

    code: IssueCode
    message: str
    value: float | None = None
    threshold: float | None = None


@dataclass(frozen=True)
class QualityReport:
    scores: Mapping[str, float] = field(default_factory=dict)
    issues: tuple[QualityIssue, ...] = ()

    @property
    def status(self) -> Status:
        return Status.SUSPECT if self.issues else Status.OK
