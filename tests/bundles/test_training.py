"""The bundles, run as users run them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from anatomy_data import make_anatomy
from helpers import compute_dice, make_drive, make_rossa, make_stare, make_woives, read_csv, save_image, wait_until
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import retina_vessels
from custom_nets.errors import InputError
from custom_nets.transforms.label_map import encode_class_numbers
from custom_nets.types import RetinalImage
from custom_nets.workflow import run_bundle
from retina_vessels.inference.pipeline import load_pipeline
from retina_vessels.inference.registry import find_bundle

SHORT_RUN = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 2, "crop_size": 64, "views": 1}
SMALL_VFGSNET = {"diameter": 96, "network_def#widths": [8, 16]}
SMALL_PGMAMBA = {"network_def#width": 16, "network_def#depths": [1, 1]}


def run_configs(repository_root, name, *configs, **overrides):
    files = [repository_root / "bundles" / name / "configs" / f"{config}.json" for config in configs]
    run_bundle(files, **{key: str(value) if isinstance(value, Path) else value for key, value in overrides.items()})


def make_command(config, *arguments, **overrides):
    flags = [argument for key, value in overrides.items() for argument in (f"--{key}", str(value))]
    return [sys.executable, "-m", "monai.bundle", "run", *arguments, "--config_file", str(config), *flags]


@pytest.mark.parametrize(
    ("name", "source", "network_overrides", "overlays", "expected_row_count"),
    [
        ("vfgsnet_drive", make_drive, SMALL_VFGSNET, [], 2),
        ("vfgsnet_stare", make_stare, SMALL_VFGSNET, [], 10),
        ("vfgsnet_drive", make_drive, SMALL_VFGSNET, ["published"], 2),
        ("pgmamba_woives", make_woives, SMALL_PGMAMBA | {"fold": 3}, [], 2),
        ("pgmamba_rossa", make_rossa, SMALL_PGMAMBA, ["published"], 2),
        ("vfgsnet_anatomy", make_anatomy, SMALL_VFGSNET, [], 1),
        ("vfgsnet_chasedb1", "CHASE_DB1", SMALL_VFGSNET, [], 8),
        ("vfgsnet_hrf", "HRF", SMALL_VFGSNET | {"part": "val"}, [], 3),
        ("vfgsnet_fundus", ".", SMALL_VFGSNET | {"part": "val"}, [], 4),
    ],
)
def test_training_then_evaluation_scores_every_image(
    repository_root, tmp_path, request, name, source, network_overrides, overlays, expected_row_count
):
    dataset = source(tmp_path / "data") if callable(source) else request.getfixturevalue("data_directory") / source
    overrides = {"dataset_dir": dataset, **SHORT_RUN, **network_overrides}
    run_configs(repository_root, name, "train", *overlays, output_dir=tmp_path / "run", **overrides)
    weights = tmp_path / "run/model.pt"
    run_configs(
        repository_root,
        name,
        "train",
        *overlays,
        "evaluate",
        output_dir=tmp_path / "scores",
        weights=weights,
        **overrides,
    )
    rows = read_csv(tmp_path / "scores/metrics.csv")
    assert len(rows) == expected_row_count
    assert all(0 < float(row["brier"]) < 1 for row in rows)


def test_killed_run_resumes_to_same_weights_as_uninterrupted_run(repository_root, tmp_path):
    bundle_directory = repository_root / "bundles/pgmamba_rossa"
    overrides = (
        SHORT_RUN | SMALL_PGMAMBA | {"epochs": 4, "steps_per_epoch": 25, "val_interval": 2, "deterministic": True}
    )
    overrides |= {"dataset_dir": make_rossa(tmp_path / "data"), "learning_rate": 0.01}
    config_file = "bundles/pgmamba_rossa/configs/train.json"
    uninterrupted = subprocess.run(
        make_command(config_file, "training", output_dir=tmp_path / "uninterrupted", **overrides),
        cwd=repository_root, capture_output=True, text=True, check=True,
    )  # fmt: skip
    assert "100/100" in uninterrupted.stderr
    events = EventAccumulator(str(tmp_path / "uninterrupted")).Reload()
    assert len(events.Scalars("train_loss")) == 4
    best_dice = max(event.value for event in events.Scalars("val_dice"))
    assert best_dice > 0.9

    command = make_command("configs/train.json", output_dir=tmp_path / "resumed", **overrides)
    with subprocess.Popen(command, cwd=bundle_directory, stderr=subprocess.DEVNULL) as process:
        checkpoint = tmp_path / "resumed/checkpoint.pt"
        wait_until(lambda: process.poll() is not None or (checkpoint.exists() and torch.load(checkpoint)["epoch"]))
        process.kill()
    assert (
        "resumes after epoch"
        in subprocess.run(command, cwd=bundle_directory, capture_output=True, text=True, check=True).stdout
    )
    expected, actual = (torch.load(tmp_path / run / "model.pt") for run in ("uninterrupted", "resumed"))
    assert all(torch.equal(actual[key], value) for key, value in expected.items())

    weights, images = tmp_path / "uninterrupted/model.pt", tmp_path / "data/val/image"
    run_configs(
        repository_root,
        "pgmamba_rossa",
        "inference",
        dataset_dir=images,
        output_dir=tmp_path / "masks",
        weights=weights,
        crop_size=64,
        **SMALL_PGMAMBA,
    )
    pairs = [(tmp_path / f"masks/{n}.png.png", tmp_path / f"data/val/label/{n}.png") for n in (101, 102)]
    assert np.mean([compute_dice(*(np.array(Image.open(p)) > 0 for p in pair)) for pair in pairs]) == pytest.approx(
        best_dice, abs=2e-3
    )


def test_inference_rejects_wrong_bundle_root_and_missing_weights(repository_root, tmp_path):
    for wrong_root in (repository_root, repository_root / "bundles/vfgsnet_hrf"):
        with pytest.raises(InputError, match="not the vfgsnet_chasedb1 bundle; pass --bundle_root"):
            run_configs(repository_root, "vfgsnet_chasedb1", "inference", bundle_root=wrong_root, dataset_dir=tmp_path)
    with pytest.raises(InputError, match=r"no weights yet.*monai\.bundle run training"):
        run_configs(
            repository_root,
            "vfgsnet_drive",
            "inference",
            bundle_root=repository_root / "bundles/vfgsnet_drive",
            dataset_dir=tmp_path,
        )


def test_every_interface_gives_the_same_mask(repository_root, tmp_path, photograph):
    Image.fromarray(photograph).save(tmp_path / "eye.png")
    bundle_directory = repository_root / "bundles/vfgsnet_fundus"
    run_configs(
        repository_root,
        bundle_directory.name,
        "inference",
        bundle_root=bundle_directory,
        dataset_dir=tmp_path,
        output_dir=tmp_path / "monai",
    )
    subprocess.run(
        [sys.executable, bundle_directory / "scripts/inference.py", "eye.png", "script"], cwd=tmp_path, check=True
    )
    expected = retina_vessels.segment(photograph).mask
    assert 0.05 < expected.mean() < 0.15
    for interface in ("monai", "script"):
        assert np.array_equal(np.array(Image.open(tmp_path / interface / "eye.png.png")), expected * 255)


def test_anatomy_fine_tunes_on_label_maps_and_keeps_its_fovea(run_cli, tmp_path, photograph):
    """The label maps are the bundle's own, numbered as MONAI Label numbers them, and have no fovea."""
    pipeline = load_pipeline(find_bundle("vfgsnet_anatomy"), torch.device("cpu"))
    original = pipeline.segment(RetinalImage(photograph))
    for name in ("1.png", "2.png"):
        save_image(Path("images", name), photograph)
        save_image(Path("labels", name), encode_class_numbers(original.classes.values()))
    command = "new mine --like vfgsnet_anatomy --images images --labels labels --classes"
    assert "requires --classes artery,vein or" in run_cli(f"{command} vein,artery,disc")[2]
    assert run_cli(f"{command} artery,vein,disc")[0] == 0
    run_bundle([Path("mine/configs/train.json")], **SHORT_RUN, learning_rate=1e-5, **{"teacher#views": 1})
    tuned = load_pipeline(find_bundle(Path("mine")), torch.device("cpu")).segment(RetinalImage(photograph))
    assert list(tuned.classes) == ["artery", "vein", "disc"]
    assert 0.9 < compute_dice(tuned.masks["artery"], original.masks["artery"]) < 1
    assert tuned.landmarks.fovea == pytest.approx(original.landmarks.fovea, abs=3)
    with pytest.raises(InputError, match=r"other teacher\.weights"):
        run_bundle([Path("mine/configs/train.json")], **SHORT_RUN, learning_rate=1e-5, teacher_weights="")
