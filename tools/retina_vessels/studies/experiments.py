"""Cross-validation and ablation: repeated runs of a bundle's train.json and evaluate.json."""

import json
import shutil
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from monai.bundle import ConfigParser

from custom_nets.errors import InputError
from custom_nets.evaluation.files import write_evaluation
from custom_nets.io.csv_files import write_csv
from custom_nets.utils.atomic import write_atomically
from custom_nets.utils.hashing import hash_file, hash_json
from custom_nets.workflow import run_bundle
from retina_vessels.inference.registry import find_bundle_directory, find_overlay
from retina_vessels.studies.compare import compare
from retina_vessels.studies.image_scores import ImageScores, read_image_scores

FULL_NETWORK_VARIANTS = ("udbv", "full")  # the reference of an ablation, so they are listed first
SEED_SUMMARY_SCORES = ("dice", "cldice", "hd95", "assd")
EVALUATION_HASH_FILE = ".inputs-hash"

type Row = dict[str, object]


def _read_protocol(run_directory: Path) -> dict[str, object]:
    return json.loads((run_directory / "evaluation/protocol.json").read_bytes())


def _hash_evaluation_inputs(config_files: Sequence[Path], overrides: Mapping[str, object], weights: Path) -> str:
    """Hash the merged config and the weights. The device does not affect the hash."""
    parser = ConfigParser()
    parser.read_config([str(path) for path in config_files])
    parser.update({**overrides, "device": None})
    return hash_json([json.dumps(parser.get(), sort_keys=True, default=str), hash_file(weights)])


def _train_and_evaluate(
    config_directory: Path, overlays: Sequence[Path], run_directory: Path, overrides: Mapping[str, object]
) -> list[ImageScores]:
    """Train or resume a run, and evaluate it unless its scores are from the same config and weights."""
    training_files = [config_directory / "train.json", *overlays]
    run_bundle(training_files, output_dir=str(run_directory), **overrides)

    evaluation_files = [*training_files, config_directory / "evaluate.json"]
    evaluation_directory = run_directory / "evaluation"
    weights = run_directory / "model.pt"
    hash_path = evaluation_directory / EVALUATION_HASH_FILE
    inputs_hash = _hash_evaluation_inputs(evaluation_files, overrides, weights)
    is_scored = hash_path.exists() and (evaluation_directory / "metrics.csv").exists()
    if not is_scored or hash_path.read_text() != inputs_hash:
        hash_path.unlink(missing_ok=True)
        for name in ("masks", "differences"):  # an earlier evaluation may have been of other images
            shutil.rmtree(evaluation_directory / name, ignore_errors=True)
        run_bundle(evaluation_files, output_dir=str(evaluation_directory), weights=str(weights), **overrides)
        write_atomically(hash_path, inputs_hash)
    return list(read_image_scores(evaluation_directory).values())


def cross_validate(
    bundle: str | Path,
    dataset_dir: str | Path,
    out: str | Path,
    folds: int = 5,
    overlays: Sequence[str] = (),
    **overrides: object,
) -> dict[str, dict[str, float]]:
    """Test each subject once, write the pooled scores of all folds to `out`, and return their summaries.

    Args:
        overlays: overlay names or paths.
        overrides: keys of train.json, such as `epochs`.
    """
    config_directory = find_bundle_directory(bundle) / "configs"
    overlay_files = [find_overlay(config_directory, name) for name in overlays]
    output_directory = Path(out)
    score_rows: list[Row] = []
    mask_rows: list[Row] = []
    for fold in range(folds):
        # Some bundles evaluate on `val` by default, because their own split has no test part.
        fold_overrides = {**overrides, "dataset_dir": str(dataset_dir), "folds": folds, "fold": fold, "part": "test"}
        run_directory = output_directory / f"fold{fold}"
        for image in _train_and_evaluate(config_directory, overlay_files, run_directory, fold_overrides):
            score_rows.append(image.to_row() | {"fold": fold})
            mask_path = f"{run_directory.name}/evaluation/masks/{image.file}.png"
            mask_rows.append({"file": image.file, "person": image.subject_id, "mask": mask_path})
    write_csv(output_directory / "results.csv", ("file", "person", "mask"), mask_rows)
    return write_evaluation(output_directory, score_rows, _read_protocol(output_directory / "fold0") | {"folds": folds})


def _average_over_seeds(runs: Sequence[list[ImageScores]]) -> list[Row]:
    rows = []
    for scores_per_seed in zip(*runs, strict=True):
        first = scores_per_seed[0]
        means = {name: statistics.fmean(image.scores[name] for image in scores_per_seed) for name in first.scores}
        rows.append(first.to_row() | means)
    return rows


def _summarize_seeds(variant: str, runs: Sequence[list[ImageScores]]) -> Row:
    """Return the mean and the standard deviation, over the seeds, of each score's mean over the images."""
    row: Row = {"variant": variant, "seeds": len(runs)}
    for name in SEED_SUMMARY_SCORES:
        means = [statistics.fmean(image.scores[name] for image in run) for run in runs]
        row[name] = statistics.fmean(means)
        row[f"{name}_sd"] = float(np.std(means, ddof=1)) if len(means) > 1 else None
    return row


def _list_ablations(config_directory: Path) -> list[str]:
    names = [path.stem for path in config_directory.glob("ablations/*.json")]
    return sorted(names, key=lambda name: (name not in FULL_NETWORK_VARIANTS, name))


def run_ablation(
    bundle: str | Path,
    dataset_dir: str | Path,
    out: str | Path,
    variants: Sequence[str] = (),
    seeds: int = 3,
    overlays: Sequence[str] = (),
    **overrides: object,
) -> list[Row]:
    """Train each variant with each seed, compare the variants with the first, and return the rows of seeds.csv.

    Args:
        variants: overlay names or paths. By default, the bundle's ablations.
        overlays: applied to every variant, before the variant's overlay.
        overrides: keys of train.json, such as `epochs`.
    """
    config_directory = find_bundle_directory(bundle) / "configs"
    variant_files = [find_overlay(config_directory, name) for name in variants or _list_ablations(config_directory)]
    common_files = [find_overlay(config_directory, name) for name in overlays]
    variant_names = [path.stem for path in variant_files]
    if len(variant_names) < 2 or len(set(variant_names)) < len(variant_names):
        raise InputError(f"--variants requires at least 2 overlays with distinct names, got {variant_names}")
    output_directory = Path(out)
    summary_rows = []
    for variant_file in variant_files:
        variant_directory = output_directory / variant_file.stem
        runs = []
        for seed in range(seeds):
            seed_overrides = {**overrides, "dataset_dir": str(dataset_dir), "seed": seed}
            run_directory = variant_directory / f"seed{seed}"
            runs.append(
                _train_and_evaluate(config_directory, [*common_files, variant_file], run_directory, seed_overrides)
            )
        protocol = _read_protocol(variant_directory / "seed0") | {"seeds": seeds}
        write_evaluation(variant_directory, _average_over_seeds(runs), protocol)
        summary_rows.append(_summarize_seeds(variant_file.stem, runs))
    write_csv(output_directory / "seeds.csv", list(summary_rows[0]), summary_rows)
    compare([output_directory / name for name in variant_names], output_directory)
    return summary_rows
