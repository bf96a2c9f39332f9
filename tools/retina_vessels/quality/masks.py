"""The quality checks of `measure`."""

import numpy as np

from custom_nets.types import LabelEncoding, LabelMap
from retina_vessels.quality.scores import is_uncertain
from retina_vessels.types import IssueCode, QualityIssue, QualityReport

MAX_GREY_FRACTION = 0.2
MAX_FOREGROUND_FRACTION = 0.7


def check_mask(label: LabelMap, mask: np.ndarray) -> QualityReport:
    """Judge whether `label`, which decodes to `mask`, is a vessel mask."""
    sample = label.values[::4, ::4]
    grey = float(is_uncertain(sample / max(sample.max(), 1)).mean()) if label.encoding is LabelEncoding.SOFT else 0.0
    foreground = np.count_nonzero(mask) / mask.size
    issues = []
    if grey > MAX_GREY_FRACTION:
        message = "it has many grey pixels, so it may not be a mask"
        issues.append(QualityIssue(IssueCode.NOT_A_MASK, message, grey, MAX_GREY_FRACTION))
    elif not foreground:
        issues.append(QualityIssue(IssueCode.EMPTY_MASK, "it marks no vessels"))
    elif foreground >= MAX_FOREGROUND_FRACTION:
        message = "it is mostly white, so it may be inverted"
        issues.append(QualityIssue(IssueCode.INVERTED_MASK, message, foreground, MAX_FOREGROUND_FRACTION))
    return QualityReport({"grey": grey, "foreground": foreground}, tuple(issues))
