"""Listing the predictions that `evaluate` scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from custom_nets.io.csv_files import parse_float, read_csv
from custom_nets.io.discovery import list_named_files
from custom_nets.types import Point
from retina_vessels.results.schema import CLASS_PREFIX


@dataclass(frozen=True)
class PredictionFiles:
    mask: Path | None
    """None for an image that `segment` failed on, which scores as empty."""
    probability: Path | None = None
    classes: Mapping[str, Path | None] = field(default_factory=dict)
    fovea: Point | None = None
    subject_id: str | None = None


def _parse_row(row: Mapping[str, str], table: Path) -> PredictionFiles:
    def get_path(column: str) -> Path | None:
        return table.parent / row[column] if row.get(column) else None

    class_columns = [name for name in row if name.startswith(CLASS_PREFIX) and (row[name] or not row["mask"])]
    return PredictionFiles(
        mask=get_path("mask"),
        probability=get_path("probability"),
        classes={column.removeprefix(CLASS_PREFIX): get_path(column) for column in class_columns},
        fovea=Point(*(parse_float(row, f"fovea_{axis}_px", table) for axis in "xy")) if row.get("fovea_x_px") else None,
        subject_id=row.get("person") or row.get("participant"),
    )


def list_predictions(source: Path) -> dict[str, PredictionFiles]:
    """The predictions of a `segment` run, or of a directory or pattern of masks, by name."""
    table = source / "results.csv" if source.is_dir() else source
    if table.suffix.lower() != ".csv" or not table.exists():
        return {name: PredictionFiles(path) for name, path in list_named_files(source).items()}
    return {row["file"]: _parse_row(row, table) for row in read_csv(table, "file", "mask")}
