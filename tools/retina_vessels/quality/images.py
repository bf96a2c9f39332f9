"""The quality checks of `segment`. Their thresholds were set on training and validation images."""

from collections.abc import Iterator, Mapping

import numpy as np

from custom_nets.enums import Modality
from custom_nets.errors import InputError
from custom_nets.imaging.resizing import create_thumbnail
from custom_nets.types import FieldShape, RetinalImage
from retina_vessels.quality.scores import compute_mask_metrics
from retina_vessels.types import Assessment, IssueCode, QualityIssue, QualityReport, Segmentation, Structure

MODALITY_NAMES: dict[str, str] = {Modality.FUNDUS: "a fundus photograph", Modality.OCTA: "an angiogram"}
MIN_SIDE = 32
MAX_MASK_LEVELS = 4
MIN_BRIGHTNESS = 0.06
MIN_DIAMETER = {Modality.FUNDUS: 520, Modality.OCTA: 300}  # pixels; an angiogram's is its diagonal
MIN_CLARITY = 0.55
MIN_GRADABLE_FRACTION = 0.8
MAX_MOTION_FRACTION = 0.04  # the vessels between many lines are displaced, and are cut into pieces
MIN_QUALITY_SCORE = 0.2  # 94% of the photographs that DeepDRiD grades as good reach it
DENSITY_RANGE = {Modality.FUNDUS: (0.025, 0.25), Modality.OCTA: (0.03, 0.45)}
MIN_CONNECTED = 0.5
MAX_UNCERTAIN = 0.52


def check_not_blank(image: RetinalImage) -> None:
    """Raise `InputError` for an image that is too small or has one colour."""
    height, width = image.pixels.shape[:2]
    if min(height, width) < MIN_SIDE:
        raise InputError(f"{width}×{height} pixels is too small; the minimum side is {MIN_SIDE}")
    if not np.ptp(create_thumbnail(image.pixels, 128), (0, 1)).max() > 1e-6:
        raise InputError("the image is blank")


def _check_image(scores: Mapping[str, float], modality: Modality) -> Iterator[QualityIssue]:
    for code, name, minimum, message in (
        (IssueCode.DARK, "brightness", MIN_BRIGHTNESS, "too dark"),
        (
            IssueCode.LOW_RESOLUTION,
            "diameter",
            MIN_DIAMETER[modality],
            "too coarse: the field's diameter is {:.0f} pixels",
        ),
        (IssueCode.BLURRED, "clarity", MIN_CLARITY, "blurred, hazy or noisy"),
        (
            IssueCode.OCCLUDED,
            "gradable",
            MIN_GRADABLE_FRACTION,
            "partly obscured: only {:.0%} of the field is gradable",
        ),
        (IssueCode.POOR_QUALITY, "quality", MIN_QUALITY_SCORE, "poor quality: its score is {:.2f}"),
    ):
        if scores[name] < minimum:
            yield QualityIssue(code, message.format(scores[name]), scores[name], minimum)


def _check_vessels(scores: Mapping[str, float], modality: Modality) -> Iterator[QualityIssue]:
    min_density, max_density = DENSITY_RANGE[modality]
    reasons = []
    if not min_density <= scores["density"] <= max_density:
        reasons.append(f"vessels cover {scores['density']:.1%} of the field")
    if scores["connected"] < MIN_CONNECTED:
        reasons.append("the vessels are in fragments")
    if scores["uncertain"] > MAX_UNCERTAIN:
        reasons.append("the network is unsure of them")
    if reasons:
        yield QualityIssue(IssueCode.IMPLAUSIBLE_VESSELS, f"implausible vessel map: {' and '.join(reasons)}")


def check_quality(
    image: RetinalImage,
    segmentation: Segmentation,
    assessment: Assessment,
    modality: Modality,
    bundle_modality: str,
    field_count: int,
) -> QualityReport:
    """Judge an image of the detected `modality`, and its segmentation by a bundle for `bundle_modality`."""
    if len(np.unique(image.pixels[::7, ::7])) <= MAX_MASK_LEVELS:
        return QualityReport(issues=(QualityIssue(IssueCode.IS_A_MASK, "it is a mask or a label, not an image"),))
    if modality != bundle_modality:
        expected = MODALITY_NAMES.get(bundle_modality, bundle_modality)
        message = f"wrong modality: it looks like {MODALITY_NAMES[modality]}, and the bundle expects {expected}"
        return QualityReport(issues=(QualityIssue(IssueCode.WRONG_MODALITY, message),))
    field = segmentation.field_of_view
    assert field is not None
    scores = compute_mask_metrics(segmentation, Structure.VESSEL, field) | {
        "diameter": field.diameter,
        "brightness": assessment.brightness,
        "clarity": 1 - assessment.degradation,
        "quality": assessment.score,
    }
    issues = [*_check_image(scores, modality), *_check_vessels(scores, modality)]
    if not assessment.is_retina:  # unless it is too dark to tell what it shows
        dark_issues = [issue for issue in issues if issue.code is IssueCode.DARK]
        issues = dark_issues or [QualityIssue(IssueCode.NOT_A_RETINA, "probably not a retina")]
    if modality is Modality.FUNDUS and field.shape is FieldShape.FRAME:
        message = "no field of view was found, so the scale of the vessels is a guess"
        issues.insert(0, QualityIssue(IssueCode.NO_FIELD, message))
    if assessment.motion_fraction > MAX_MOTION_FRACTION:
        message = f"motion lines cover {assessment.motion_fraction:.0%} of the field"
        issues.append(QualityIssue(IssueCode.MOTION_LINES, message, assessment.motion_fraction, MAX_MOTION_FRACTION))
    if field_count > 1:
        message = f"it shows {field_count} fields of view, and only the one around x = {field.centre.x:.0f} is measured"
        issues.append(QualityIssue(IssueCode.SEVERAL_FIELDS, message, field_count, 1))
    return QualityReport(scores, tuple(issues))
