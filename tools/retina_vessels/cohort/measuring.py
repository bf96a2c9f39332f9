"""The measure stage: from a segmentation to its row and the data for its files."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from custom_nets.errors import InputError
from custom_nets.types import FieldShape, Landmarks, PixelSpacing, RetinalImage
from retina_vessels.cohort.scale import ScaleOptions, is_plausible_spacing
from retina_vessels.measurement.angiogram import analyze_angiogram, shows_capillary_plexus
from retina_vessels.measurement.registry import measure_retina
from retina_vessels.measurement.retina import build_retina
from retina_vessels.results.analysis import Analysis, Drawing
from retina_vessels.results.annotations import build_annotations
from retina_vessels.results.schema import CLASS_PREFIX, get_mask_column
from retina_vessels.types import ImageMetadata, ImageRecord, IssueCode, QualityReport, Row, Segmentation, Structure

LARGE_VESSEL_ISSUES = (IssueCode.IMPLAUSIBLE_VESSELS, IssueCode.EMPTY_MASK)


@dataclass(frozen=True)
class SegmentedImage:
    """The input of the measure stage, from a network or from the user's masks."""

    segmentation: Segmentation
    quality: QualityReport
    image: RetinalImage | None
    file_spacing: PixelSpacing | None


def _get_field_width(segmentation: Segmentation) -> float:
    field = segmentation.field_of_view
    if field and field.shape is FieldShape.CIRCLE:
        return field.diameter
    return cv2.boundingRect(segmentation.fov_mask.view(np.uint8))[2]


def _apply_table_landmarks(segmentation: Segmentation, metadata: ImageMetadata) -> Segmentation:
    """The table's disc and fovea take precedence over detected ones."""
    height, width = segmentation.fov_mask.shape
    disc, fovea = metadata.landmarks.disc, metadata.landmarks.fovea
    for name, point in {"centre": metadata.centre, "disc": disc.centre if disc else None, "fovea": fovea}.items():
        if point and (point.x > width or point.y > height):
            raise InputError(f"the table's {name} {tuple(point)} lies outside the {width}×{height} image")
    detected = segmentation.landmarks
    return replace(segmentation, landmarks=Landmarks(disc or detected.disc, fovea or detected.fovea))


def _complete_angiogram(segmented: SegmentedImage, spacing: PixelSpacing | None) -> SegmentedImage:
    """Add the FAZ. A scan of the deep plexus has capillaries but no large vessels, which is then no quality issue."""
    is_predicted = segmented.segmentation.bundle_name is not None
    segmentation = analyze_angiogram(segmented.segmentation, segmented.image if is_predicted else None, spacing)
    issues = segmented.quality.issues
    if shows_capillary_plexus(segmentation):
        issues = tuple(issue for issue in issues if issue.code not in LARGE_VESSEL_ISSUES)
    return replace(segmented, segmentation=segmentation, quality=replace(segmented.quality, issues=issues))


def measure_image(record: ImageRecord, segmented: SegmentedImage, scale: ScaleOptions) -> Analysis:
    metadata, image = record.metadata, segmented.image
    field_width = _get_field_width(segmented.segmentation)
    file_spacing = segmented.file_spacing
    notes = [*record.notes, *metadata.notes]
    if file_spacing and not is_plausible_spacing(file_spacing, field_width):
        notes.append(f"the file's spacing of {file_spacing.width_um:.4g} µm is ignored, as no eye has that scale")
        file_spacing = None
    spacing, scale_source = scale.resolve_spacing(metadata, file_spacing, field_width)
    if Structure.CAPILLARY in segmented.segmentation.masks:
        segmented = _complete_angiogram(segmented, spacing)
    segmentation = _apply_table_landmarks(segmented.segmentation, metadata)
    laterality = metadata.laterality or (image.laterality if image else None)
    retina = build_retina(segmentation, spacing, metadata.centre, scale.rings_mm, laterality)
    measurements = measure_retina(retina)

    issues = [issue.message for issue in segmented.quality.issues]
    row: Row = {
        "status": segmented.quality.status.value,
        "message": "; ".join([*issues, *segmentation.notes, *notes, *measurements.notes]),
        "bundle": segmentation.bundle_name,
        **measurements.values,
        "width_px": segmentation.fov_mask.shape[1],
        "height_px": segmentation.fov_mask.shape[0],
        "field": segmentation.field_of_view.shape.value if segmentation.field_of_view else "given",
        "scale_source": scale_source,
    }
    arrays = {CLASS_PREFIX + name: mask for name, mask in segmentation.classes.items()}
    arrays |= {get_mask_column(structure): mask for structure, mask in retina.masks.items()}
    annotations = build_annotations(retina, row)
    return Analysis(row, arrays, Drawing(image, segmentation.fov_mask, retina.masks, annotations), spacing)
