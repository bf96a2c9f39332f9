"""Scoring predictions against labels."""

import math
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tqdm import tqdm

from custom_nets.errors import InputError
from custom_nets.evaluation.files import MeasurementPairs, write_differences, write_evaluation
from custom_nets.io.csv_files import write_csv
from custom_nets.io.discovery import list_named_files
from custom_nets.io.labels import Classes, parse_classes
from custom_nets.metrics.scoring import check_region, score_pair
from custom_nets.utils.threads import get_thread_count
from retina_vessels.cohort.pairing import match_labels, require_pairs
from retina_vessels.cohort.subjects import resolve_subject_ids
from retina_vessels.cohort.table import TableSource
from retina_vessels.results.schema import MEASUREMENT_COLUMNS
from retina_vessels.studies.bland_altman import write_plots
from retina_vessels.studies.cases import read_case
from retina_vessels.studies.predictions import list_predictions
from retina_vessels.types import Companion, Row

type ValuePairs = Mapping[str, tuple[float, float]]


def _pair_companions(
    names: Collection[str], source: str | Path | None, kind: Companion, label_paths: Collection[Path]
) -> dict[str, Path]:
    if not source:
        return {}
    excluded = set(label_paths)
    return require_pairs(
        names, {name: path for name, path in list_named_files(source).items() if path not in excluded}, kind
    )


def _write_measurements(directory: Path, names: Sequence[str], values: Sequence[ValuePairs]) -> MeasurementPairs:
    """Write measurements.csv and the plots, and return the values by measurement."""
    columns = [column for column in MEASUREMENT_COLUMNS if any(column in pairs for pairs in values)]
    rows = (
        {"file": name, "measurement": column, "predicted": predicted, "label": label}
        for name, pairs in zip(names, values, strict=True)
        for column, (predicted, label) in pairs.items()
    )
    write_csv(directory / "measurements.csv", ("file", "measurement", "predicted", "label"), rows)
    tables = {column: np.array([pairs.get(column, (math.nan,) * 2) for pairs in values], float) for column in columns}
    measurements = {column: (table[:, 0], table[:, 1]) for column, table in tables.items()}
    write_plots(directory / "bland_altman", measurements)
    return measurements


def evaluate(
    predictions: str | Path,
    labels: str | Path,
    out: str | Path,
    *,
    images: str | Path | None = None,
    fields: str | Path | None = None,
    region: str = "image",
    size: int | None = None,
    table: TableSource | None = None,
    classes: Classes | str | None = None,
    soft_labels: bool = False,
    extra_labels: bool = False,
    differences: bool = False,
    progress: bool = False,
) -> dict[str, dict[str, float]]:
    """Write metrics.csv and its summaries, and return each score's summary. docs/evaluation.md has the options."""
    if images and fields:
        raise InputError("give images or fields, not both")
    if classes and soft_labels:
        raise InputError("give classes or soft_labels, not both")
    check_region(region, bool(images or fields))
    class_values = parse_classes(classes) if isinstance(classes, str) else classes
    output_directory = Path(out)
    files = list_predictions(Path(predictions))
    label_paths = match_labels(files, list_named_files(labels), "prediction", extra_labels)
    image_paths = _pair_companions(files, images, Companion.IMAGE, label_paths.values())
    field_paths = _pair_companions(files, fields, Companion.FIELD, label_paths.values())
    known_ids = {name: prediction.subject_id for name, prediction in files.items() if prediction.subject_id}
    subject_ids = resolve_subject_ids(files, table, known_ids)

    def evaluate_case(name: str) -> tuple[Row, ValuePairs]:
        case = read_case(
            files[name], label_paths[name], image_paths.get(name), field_paths.get(name), soft_labels, class_values
        )
        pair = case.pair.resize(size)
        if differences:
            write_differences(output_directory, name, pair)
        scores = score_pair(pair, region) | case.score_classes(size)
        return {"file": name, "person": subject_ids[name], **scores}, case.measure_pairs()

    with ThreadPoolExecutor(get_thread_count()) as pool:
        completed = tqdm(pool.map(evaluate_case, files), total=len(files), unit="image", disable=not progress)
        rows, values = zip(*completed, strict=True)
    protocol = {
        "region": region,
        "size": size,
        "soft_labels": soft_labels,
        "field_known": bool(images or fields),
        "threshold": "the masks' own; 0.5 for a probability map",
    }
    return write_evaluation(
        output_directory, rows, protocol, _write_measurements(output_directory, list(files), values)
    )
