"""methods.md: the facts about a run that a paper's methods section states."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from custom_nets.enums import Modality
from retina_vessels.results.dictionary import has_default_photograph_masks
from retina_vessels.results.records import Settings, get_bundles
from retina_vessels.results.reviews import DECISION_COLUMN, Decision
from retina_vessels.types import AUXILIARY_BUNDLES, Row, Status

TEMPLATE_PATH = Path(__file__).with_name("methods.md.jinja")
# The template describes a method if one of its columns has a value.
METHOD_COLUMNS = {
    "equivalents": ("crae_px", "crve_px"),
    "etdrs": ("etdrs_scale",),
    "tortuosity": ("tortuosity_curvature_per_px",),
    "quality": ("quality_score",),
    "faz": ("faz_area_px",),
}
# The class masks that show that an auxiliary bundle ran on an image.
AUXILIARY_COLUMNS = {
    AUXILIARY_BUNDLES[Modality.FUNDUS]: {"class_mask_artery"},
    AUXILIARY_BUNDLES[Modality.OCTA]: {"class_mask_capillary", "class_mask_faz"},
}


def _count_by_status(rows: Sequence[Row]) -> dict[str, list[int]]:
    """The counts of all, accepted, excluded and unreviewed images, by status and in total."""
    counts = {}
    for status in (*Status, "all"):
        decisions = Counter(row.get(DECISION_COLUMN) or None for row in rows if status in (row["status"], "all"))
        counts[status] = [decisions.total(), *(decisions[decision] for decision in (*Decision, None))]
    return counts


def _list_auxiliary_bundles(rows: Sequence[Row], settings: Mapping[str, Settings]) -> set[str]:
    """Those that ran. A run's settings also name the bundles of a modality that it did not contain."""
    return {
        name
        for row in rows
        for name, columns in AUXILIARY_COLUMNS.items()
        if row.keys() & columns and name in get_bundles(settings[str(row["settings"])])
    }


def format_methods(rows: Sequence[Row], settings: Mapping[str, Settings]) -> str:
    measured_rows = [row for row in rows if row["status"] != Status.FAILED]
    environment = Environment(trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
    return environment.from_string(TEMPLATE_PATH.read_text("utf-8")).render(
        settings=settings,
        versions=sorted({str(run["version"]) for run in settings.values()}),
        row_counts=Counter(row["settings"] for row in rows),
        status_counts=_count_by_status(rows),
        bundle_counts=Counter(row["bundle"] for row in measured_rows),
        auxiliary_bundles=_list_auxiliary_bundles(rows, settings),
        scale_counts=Counter(row.get("scale_source") or None for row in measured_rows),
        corrected_count=sum(bool(row.get("corrected")) for row in rows),
        has_agreement=has_default_photograph_masks(rows, settings),
        uses={
            method: any(row.get(column) is not None for row in rows for column in columns)
            for method, columns in METHOD_COLUMNS.items()
        },
    )
