"""Averaging several observers' masks into soft labels."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean

import numpy as np

from custom_nets.errors import InputError
from custom_nets.io.csv_files import write_csv
from custom_nets.io.discovery import list_named_files
from custom_nets.io.labels import read_label
from custom_nets.io.writers import write_png
from custom_nets.metrics.overlap import compute_overlap_scores
from retina_vessels.cohort.pairing import require_pairs

AGREEMENT_COLUMNS = ("file", "dice", "fleiss_kappa", "unanimous_share")


def _compute_observer_agreement(masks: Sequence[np.ndarray]) -> dict[str, float]:
    votes = np.sum(masks, 0)
    observer_count = len(masks)
    prevalence = votes.mean() / observer_count
    disagreement = (votes * (observer_count - votes)).mean() / (observer_count * (observer_count - 1))
    return {
        "dice": fmean(compute_overlap_scores(*pair)["dice"] for pair in combinations(masks, 2)),
        "fleiss_kappa": 1 - disagreement / (prevalence * (1 - prevalence)) if 0 < prevalence < 1 else 1.0,
        "unanimous_share": (votes == observer_count).sum() / max(np.count_nonzero(votes), 1),
    }


def _group_masks(observers: Sequence[str | Path]) -> dict[str, list[Path]]:
    """Every observer's mask of each image, by the first observer's name for it."""
    groups = {name: [path] for name, path in list_named_files(observers[0]).items()}
    for observer in observers[1:]:
        files = list_named_files(observer)
        paths = require_pairs(groups, files, f"mask in {observer}")
        if unpaired := set(files.values()) - set(paths.values()):
            raise InputError(f"{min(unpaired)} has no mask in {observers[0]}")
        for name, path in paths.items():
            groups[name].append(path)
    return groups


def fuse(observers: Sequence[str | Path], out: str | Path) -> dict[str, dict[str, float]]:
    """Write the mean of each image's masks and agreement.csv, and return the agreement by image."""
    if len(observers) < 2:
        raise InputError("give a directory or a pattern of masks for each of at least two observers")
    output_directory = Path(out)
    groups = _group_masks(observers)
    if any(path.resolve().is_relative_to(output_directory.resolve()) for paths in groups.values() for path in paths):
        raise InputError(f"{out} contains the masks; choose another --out")
    agreements = {}
    for name, paths in groups.items():
        masks = [read_label(path) for path in paths]
        if len({mask.shape for mask in masks}) > 1:
            raise InputError(f"{', '.join(map(str, paths))} differ in size")
        write_png(output_directory / (name if name.lower().endswith(".png") else f"{name}.png"), np.mean(masks, 0))
        agreements[name] = _compute_observer_agreement(masks)
    rows = ({"file": name, **agreement} for name, agreement in agreements.items())
    write_csv(output_directory / "agreement.csv", AGREEMENT_COLUMNS, rows)
    return agreements
