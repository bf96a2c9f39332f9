"""Paired tests between evaluated runs."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from custom_nets.errors import InputError
from custom_nets.io.csv_files import write_csv
from custom_nets.utils.atomic import write_atomically
from retina_vessels.measurement.registry import COLUMNS
from retina_vessels.studies.image_scores import ImageScores, read_image_scores
from retina_vessels.studies.tables import TextTable, format_latex, format_markdown
from retina_vessels.types import Row

PAPER_MEASUREMENTS = ("vessel_density", "fractal_dimension", "vessel_length_density", "component_count_normalized")
ERROR_SCORES = tuple(f"{name}_error" for name in PAPER_MEASUREMENTS)
MASK_SCORES = ("dice", "iou", "sensitivity", "specificity", "cldice", "hd95", "assd", "soft_dice", "mae", "brier")
SCORES = MASK_SCORES + ERROR_SCORES
TEST_COLUMNS = ("score", "unit", "run", "reference", "pairs", "mean", "reference_mean", "rank_biserial", "p", "p_holm")
PROTOCOL_KEYS = ("region", "size", "soft_labels", "field_known")
SIGNIFICANCE_LEVEL = 0.05

type Run = Mapping[str, ImageScores]
"""The rows of metrics.csv, by file."""


def correct_holm(p_values: Sequence[float]) -> np.ndarray:
    """Holm's step-down correction."""
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected[np.argsort(order)]


def compute_paired_test(values: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    """Wilcoxon's two-sided signed-rank test, with the rank-biserial correlation as the effect size."""
    differences = (values - reference)[values != reference]
    ranks = stats.rankdata(abs(differences))
    return {
        "pairs": len(values),
        "mean": values.mean(),
        "reference_mean": reference.mean(),
        "rank_biserial": (ranks * np.sign(differences)).sum() / max(ranks.sum(), 1),
        "p": stats.wilcoxon(differences).pvalue if len(differences) else 1.0,
    }


def _read_protocol(directory: Path) -> dict[str, object]:
    # A bundle's evaluation always knows the field, and did not say so in 0.1.0.
    return {"field_known": True} | json.loads((directory / "protocol.json").read_bytes())


def _read_runs(directories: Sequence[Path]) -> dict[str, Run]:
    """The runs by name. They must have the same files and protocol."""
    names = [directory.name for directory in directories]
    if len(set(names)) < len(names):
        names = [directory.as_posix() for directory in directories]
    if len(set(names)) < 2:
        raise InputError("give at least two different directories that `evaluate` wrote")
    runs: dict[str, Run] = {
        name: read_image_scores(directory, SCORES) for name, directory in zip(names, directories, strict=True)
    }
    protocols = list(map(_read_protocol, directories))
    for name, protocol in zip(names, protocols, strict=True):
        if unpaired := runs[name].keys() ^ runs[names[0]].keys():
            raise InputError(f"{min(unpaired)} is in only one of {names[0]} and {name}")
        for key in PROTOCOL_KEYS:
            if protocol[key] != protocols[0][key]:
                raise InputError(
                    f"{names[0]} was scored with {key}={protocols[0][key]}, but {name} with {protocol[key]}"
                )
    return runs


def _get_values(run: Run, score: str) -> np.ndarray:
    return np.array([run[file].scores[score] for file in sorted(run)])


def _test_family(runs: Mapping[str, Run], scores: Sequence[str], unit: str, groups: np.ndarray) -> list[Row]:
    """Test the group means of each run against the first run's, with one correction for all `scores`."""

    def compute_means(name: str, score: str) -> np.ndarray:
        return np.bincount(groups, _get_values(runs[name], score)) / np.bincount(groups)

    reference, *others = runs
    tests = {
        (score, name): compute_paired_test(compute_means(name, score), compute_means(reference, score))
        for score in scores
        for name in others
    }
    corrected = correct_holm([test["p"] for test in tests.values()])
    return [
        {"score": score, "unit": unit, "run": name, "reference": reference, **test, "p_holm": p_holm}
        for ((score, name), test), p_holm in zip(tests.items(), corrected, strict=True)
    ]


def _test_runs(runs: Mapping[str, Run]) -> list[Row]:
    reference = next(iter(runs.values()))
    subject_indices = np.unique([reference[file].subject_id for file in sorted(reference)], return_inverse=True)[1]
    return [
        row
        for unit, groups in {"eye": np.arange(len(reference)), "person": subject_indices}.items()
        for scores in (MASK_SCORES, ERROR_SCORES)  # PG-Mamba's paper corrects the errors as one family
        for row in _test_family(runs, scores, unit, groups)
    ]


def _build_table(runs: Mapping[str, Run], tests: Sequence[Row]) -> TextTable:
    """A row for each score and a column for each run. A star marks a difference from the first run, by person."""
    p_values = {(row["score"], row["run"]): float(row["p_holm"] or 0) for row in tests if row["unit"] == "person"}

    def format_cell(score: str, name: str) -> str:
        values = _get_values(runs[name], score)
        deviation = values.std(ddof=1) if len(values) > 1 else 0
        star = "*" if p_values.get((score, name), 1) < SIGNIFICANCE_LEVEL else ""
        return f"{values.mean():.4f} ± {deviation:.4f}{star}"

    return [["score", *runs], *([score, *(format_cell(score, name) for name in runs)] for score in SCORES)]


def _plot_errors(runs: Mapping[str, Run], path: Path) -> None:
    titles = {f"{column.name}_error": column.title for column in COLUMNS}
    figure = Figure(figsize=(13, 3.6), layout="constrained")
    for axes, score in zip(figure.subplots(1, len(ERROR_SCORES)), ERROR_SCORES, strict=True):
        axes.boxplot([_get_values(run, score) for run in runs.values()])
        axes.set_xticks(range(1, len(runs) + 1), list(runs), rotation=30, ha="right", parse_math=False)
        axes.set(title=titles[score], ylabel="Absolute error")
    figure.savefig(path, dpi=200)


def compare(directories: Sequence[str | Path], out: str | Path) -> list[Row]:
    """Test each run against the first, write the tables and the plot, and return the rows of tests.csv."""
    output_directory = Path(out)
    runs = _read_runs([Path(directory) for directory in directories])
    tests = _test_runs(runs)
    header, *rows = table = _build_table(runs, tests)
    write_csv(output_directory / "tests.csv", TEST_COLUMNS, tests)
    write_csv(output_directory / "table.csv", header, (dict(zip(header, row, strict=True)) for row in rows))
    write_atomically(output_directory / "table.md", format_markdown(table))
    write_atomically(output_directory / "table.tex", format_latex(table))
    _plot_errors(runs, output_directory / "measurement_errors.png")
    return tests
