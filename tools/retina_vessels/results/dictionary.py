"""data_dictionary.csv: the meaning, unit and measured agreement of each column of results.csv."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version

from custom_nets.enums import Modality
from retina_vessels.measurement.feature import Column
from retina_vessels.measurement.registry import COLUMNS
from retina_vessels.results.agreement import read_agreement
from retina_vessels.results.records import Settings, get_bundles
from retina_vessels.results.reviews import DECISION_COLUMN
from retina_vessels.results.schema import CLASS_PREFIX, TEXT_MEASUREMENT_COLUMNS
from retina_vessels.types import DEFAULT_BUNDLES, Row

# The heading in the dictionary for each heading of agreement.csv.
AGREEMENT_HEADINGS = {
    "Fit": "fit_for_paper",
    "HRF": "icc_hrf",
    "CHASE_DB1": "icc_chase_db1",
    "FIVES": "icc_fives",
    "Observers": "icc_between_observers",
    "Views": "icc_between_views",
    "Blurred": "change_blurred_percent",
    "Mirrored": "change_mirrored_percent",
    "Column": "agreement_measured_on",
}
DICTIONARY_COLUMNS = ("column", "title", "definition", "unit", *AGREEMENT_HEADINGS.values())
NO_UNIT = "dimensionless"

_MEASUREMENTS = {column.name: column for column in COLUMNS}
# The title, definition and unit of the columns that are not in the feature registry.
_OTHER_COLUMNS = {
    "file": ("File", "The input's name, relative to the directory that was given.", ""),
    "status": ("Status", "ok; suspect if a quality check found a problem; or failed if nothing was measured.", ""),
    "message": ("Message", "Why the status is not ok, and why values are empty.", ""),
    "bundle": ("Bundle", "The model that gave the vessel mask. Empty for your own masks.", ""),
    "mask": ("Mask", "The path of the vessel mask.", ""),
    "width_px": ("Width (px)", "The image's width.", "px"),
    "height_px": ("Height (px)", "The image's height.", "px"),
    "field": ("Field", "The shape of the detected field of view, or given if it came from a mask.", ""),
    "scale_source": ("Scale source", "Where the scale came from: the table, an option or the file.", ""),
    "corrected": ("Corrected", "The masks that were edited after segmentation.", ""),
    "settings": ("Settings", "The id of the version, options and weights in run.json.", ""),
    "probability": ("Probability", "The path of the vessel probability map.", ""),
    "overlay": ("Overlay", "The path of the image with its structures tinted.", ""),
    "nifti": ("NIfTI", "The path of the vessel mask as NIfTI.", ""),
    DECISION_COLUMN: ("Review", "accepted or excluded by a reviewer, or empty if not reviewed.", ""),
}


def get_unit(column: Column) -> str:
    if column.name in TEXT_MEASUREMENT_COLUMNS:
        return ""
    return "px²" if (column.unit, column.conversion.exponent) == ("px", 2) else column.unit or NO_UNIT


def _describe_column(name: str) -> tuple[str, str, str]:
    if column := _MEASUREMENTS.get(name):
        return column.title, column.definition, get_unit(column)
    if name.startswith(CLASS_PREFIX):
        return name, f"The path of the {name.removeprefix(CLASS_PREFIX)} mask.", ""
    return _OTHER_COLUMNS.get(name, (name, "Copied from your table, or added by you.", ""))


def has_default_photograph_masks(rows: Sequence[Row], settings: Mapping[str, Settings]) -> bool:
    """Whether any photograph has this version's default weights. A run names both default bundles only then."""
    settings_ids = {str(row["settings"]) for row in rows if row["bundle"] == DEFAULT_BUNDLES[Modality.FUNDUS]}
    return any(
        run["version"] == version("retina-vessels") and get_bundles(run).keys() >= set(DEFAULT_BUNDLES.values())
        for run in (settings[settings_id] for settings_id in settings_ids)
    )


def build_dictionary(columns: Sequence[str], rows: Sequence[Row], settings: Mapping[str, Settings]) -> list[Row]:
    """One entry for each of `columns`. The agreement is omitted unless it applies to some of `rows`."""
    agreement = read_agreement() if has_default_photograph_masks(rows, settings) else {}
    entries: list[Row] = []
    for name in columns:
        title, definition, unit = _describe_column(name)
        figures = {AGREEMENT_HEADINGS[heading]: cell for heading, cell in agreement.get(name, {}).items()}
        entries.append({"column": name, "title": title, "definition": definition, "unit": unit, **figures})
    return entries
