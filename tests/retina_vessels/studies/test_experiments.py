import json

import pytest
import torch
from helpers import make_rossa, make_synthetic_pair, make_woives, read_csv, save_image

from custom_nets.errors import InputError
from retina_vessels.studies.evaluate import evaluate
from retina_vessels.studies.experiments import cross_validate, run_ablation

TINY_RUN = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 2, "crop_size": 64}
TINY_RUN |= {"network_def#width": 16, "network_def#depths": [1, 1]}


def test_cross_validation_tests_each_image_once_and_resumes(tmp_path):
    dataset, output_directory = make_rossa(tmp_path / "data"), tmp_path / "out"
    summary = cross_validate("pgmamba_rossa", dataset, output_directory, folds=3, **TINY_RUN)
    rows = read_csv(output_directory / "metrics.csv")
    assert sorted(row["file"] for row in rows) == sorted(path.name for path in dataset.glob("*/image/*"))
    for row in rows:
        training_images = torch.load(output_directory / f"fold{row['fold']}/checkpoint.pt")["settings"]["images"]
        assert repr(row["file"]) not in training_images
    reevaluated = evaluate(output_directory, dataset / "*/label/*.png", tmp_path / "again")
    assert reevaluated["hd95"]["mean"] == pytest.approx(summary["hd95"]["mean"])

    modification_times = {path: path.stat().st_mtime_ns for path in output_directory.glob("fold*/**/*.p[tn]*")}
    assert cross_validate("pgmamba_rossa", dataset, output_directory, folds=3, **TINY_RUN)["dice"] == summary["dice"]
    assert modification_times == {path: path.stat().st_mtime_ns for path in modification_times}


def test_cross_validation_uses_published_folds(tmp_path):
    cross_validate("pgmamba_woives", make_woives(tmp_path / "data"), tmp_path / "out", **TINY_RUN)
    assert all(int(row["person"]) == int(row["fold"]) for row in read_csv(tmp_path / "out/metrics.csv"))


def test_ablation_trains_each_variant_with_each_seed(tmp_path):
    summary_rows = run_ablation(
        "pgmamba_rossa", make_rossa(tmp_path / "data"), output_directory := tmp_path / "out", seeds=2, **TINY_RUN
    )
    assert [row["variant"] for row in summary_rows] == ["full", "no_detail", "no_gate", "no_gate_no_polar"]
    weights = [torch.load(output_directory / row["variant"] / "seed1/model.pt") for row in summary_rows]
    assert [any("fov_gate" in key for key in state_dict) for state_dict in weights] == [True, True, False, False]
    assert [any("detail" in key for key in state_dict) for state_dict in weights] == [True, False, True, True]
    assert [len(state_dict["vmunet.layers.0.blocks.0.self_attention.direction_Bs"]) for state_dict in weights] == [
        6,
        6,
        6,
        4,
    ]
    seeds = [
        float(read_csv(output_directory / f"full/seed{seed}/evaluation/metrics.csv")[0]["brier"]) for seed in (0, 1)
    ]
    assert seeds[0] != seeds[1]
    assert float(read_csv(output_directory / "full/metrics.csv")[0]["brier"]) == pytest.approx(sum(seeds) / 2)
    assert {row["reference"] for row in read_csv(output_directory / "tests.csv")} == {"full"}


def test_cross_validation_scores_test_part_when_bundle_evaluates_on_validation(run_cli, tmp_path):
    for index in range(6):
        for kind, pixels in zip(("images", "labels"), make_synthetic_pair(index), strict=True):
            save_image(tmp_path / kind / f"{index}.png", pixels)
    assert run_cli("new mine --images images --labels labels --like pgmamba_rossa")[0] == 0
    assert json.loads((tmp_path / "mine/configs/evaluate.json").read_text())["part"] == "val"
    cross_validate("mine", "mine", "out", folds=3, initial_weights="", **TINY_RUN)
    assert sorted(row["file"] for row in read_csv(tmp_path / "out/metrics.csv")) == [f"{i}.png" for i in range(6)]


def test_cross_validation_rerun_never_reports_scores_of_another_configuration(tmp_path):
    arguments = ("pgmamba_rossa", make_rossa(tmp_path / "data"), tmp_path / "out", 2)
    initial = cross_validate(*arguments, **TINY_RUN)
    with pytest.raises(InputError, match=r"other loss\.vessel_weight .*threshold"):
        cross_validate(*arguments, **TINY_RUN | {"loss#vessel_weight": 5, "threshold": 0.1})
    rescored = cross_validate(*arguments, size=32, **TINY_RUN)
    assert json.loads((tmp_path / "out/protocol.json").read_text())["size"] == 32
    assert rescored["brier"]["mean"] != initial["brier"]["mean"]


def test_crossval_command_exits_with_status_2_for_missing_dataset(run_cli):
    status, _, stderr = run_cli("crossval pgmamba_rossa missing --out out")
    assert status == 2
    assert "'missing' does not exist" in stderr.splitlines()[-1]
