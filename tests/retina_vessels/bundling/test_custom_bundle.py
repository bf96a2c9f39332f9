import json
from pathlib import Path

import monai.bundle
import numpy as np
import pytest
import torch
from helpers import compute_dice, make_synthetic_pair, read_csv, save_image, save_nifti

from custom_nets.data.splits import read_split
from custom_nets.io.labels import read_classes
from retina_vessels import segment
from retina_vessels.cohort.subjects import parse_subject_id

SHORT_RUN = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 2, "crops#size": 64}


def write_subjects(subject_count, convert_label=lambda mask: mask, name="Patient{}_{}"):
    for subject_id in range(subject_count):
        for side in "LR":
            image, mask = make_synthetic_pair(2 * subject_id + (side == "R"))
            save_image(Path(f"images/{name.format(subject_id, side)}.png"), image)
            save_image(Path(f"labels/{name.format(subject_id, side)}_mask.png"), convert_label(mask))


@pytest.mark.parametrize(
    ("name", "subject_id"),
    [
        ("Image_01L.jpg", "Image_01"),
        ("site/17_R.png", "site/17"),
        ("10_left.jpeg", "10"),
        ("P3/OD.png", "P3"),
        ("P3 Right 2.png", "P3"),
        ("4_L_scans/a.png", "4_L_scans/a.png"),
        ("01_dr.JPG", "01_dr.JPG"),
    ],
)
def test_parse_subject_id_strips_laterality(name, subject_id):
    assert parse_subject_id(name) == subject_id


@pytest.mark.parametrize("name", ["Patient{}_{}", "Patient{}/{}"])
def test_new_splits_by_subject_and_trains_from_any_working_directory(
    run_cli, repository_root, tmp_path, monkeypatch, name
):
    write_subjects(10, name=name)
    status, output, _ = run_cli("new mine --images images --labels labels --like pgmamba_rossa")
    assert status == 0
    assert "14 images train, 2 validate and 4 test" in output
    rows = read_csv(Path("mine/split.csv"))
    assert len({(row["person"], row["part"]) for row in rows}) == len({row["person"] for row in rows}) == 10
    assert "no weights yet" in run_cli("segment images --out early --bundle mine")[2]

    monkeypatch.chdir(tmp_path / "labels")
    configs = [str(tmp_path / f"mine/configs/{name}.json") for name in ("train", "evaluate")]
    monai.bundle.run(config_file=configs[0], learning_rate=1e-9, **SHORT_RUN)
    trained, shipped = (
        torch.load(directory / "models/model.pt")
        for directory in (tmp_path / "mine", repository_root / "bundles/pgmamba_rossa")
    )
    torch.testing.assert_close(trained, shipped, check_dtype=False, atol=1e-6, rtol=0)
    monai.bundle.run(config_file=configs)
    assert len(list((tmp_path / "mine/evaluation/masks").rglob("*.png"))) == 4


def test_training_from_scratch_updates_batch_norm_statistics(run_cli):
    write_subjects(2)
    assert run_cli("new mine --images images --labels labels --like pgmamba_rossa")[0] == 0
    monai.bundle.run(config_file="mine/configs/train.json", initial_weights="", **SHORT_RUN)
    weights = torch.load("mine/models/model.pt")
    assert {int(count) for key, count in weights.items() if "num_batches" in key} == {SHORT_RUN["steps_per_epoch"]}


def test_multi_class_bundle_learns_separate_classes(run_cli):
    targets = []
    for seed in range(8):
        (_, artery), (_, vein) = make_synthetic_pair(seed), make_synthetic_pair(100 + seed)
        noise = np.random.default_rng(seed).uniform(0, 30, artery.shape)
        save_image(Path(f"images/{seed}.png"), (np.maximum(artery * 0.85, vein * 0.4) + noise).astype(np.uint8))
        save_image(Path(f"labels/{seed}.png"), np.dstack([artery & ~vein, artery & vein, vein & ~artery]))
        targets.append({"artery": artery > 0, "vein": vein > 0})
    arguments = "new av --images images --labels labels --like pgmamba_rossa"
    assert "contains the values #0000ff, #00ff00, #ff0000" in run_cli(arguments)[2]
    assert "in no class: #00ff00" in run_cli(f"{arguments} --classes artery=red,vein=blue")[2]
    assert "no label contains the class other" in run_cli(f"{arguments} --classes all=red+lime+blue,other=7")[2]
    assert run_cli(f"{arguments} --classes artery=red+lime,vein=blue+lime")[0] == 0
    monai.bundle.verify_net_in_out("network_def", "av/configs/metadata.json", "av/configs/inference.json", device="cpu")
    overrides = {"steps_per_epoch": 120, "crops#size": 48, "crops#warped": 0, "batch_size": 4, "learning_rate": 0.01}
    monai.bundle.run(config_file="av/configs/train.json", augmentations=[], **SHORT_RUN | overrides)

    for output_directory in ("out", None):
        result = segment("images/0.png", output_directory, bundle="av")
        assert np.array_equal(result.mask, result.classes["artery"] | result.classes["vein"])
        for name, other_name in (("artery", "vein"), ("vein", "artery")):
            assert compute_dice(result.classes[name], targets[0][name]) > max(
                0.7, 2 * compute_dice(result.classes[name], targets[0][other_name])
            )
    assert read_csv(Path("out/results.csv"))[0]["class_mask_vein"] == "classes/vein/0.png.png"
    monai.bundle.run(config_file=["av/configs/train.json", "av/configs/evaluate.json"])
    (scores,) = read_csv(Path("av/evaluation/metrics.csv"))
    actual, target = segment(f"images/{scores['file']}", bundle="av").classes["vein"], targets[int(scores["file"][0])]
    assert float(scores["dice_vein"]) == pytest.approx(compute_dice(actual, target["vein"]), abs=1e-3)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
@pytest.mark.parametrize("maximum", [1, 2])
def test_read_classes_accepts_any_numeric_dtype(tmp_path, dtype, maximum):
    numbers = np.arange(12).reshape(3, 4) % (maximum + 1)
    actual = read_classes(save_nifti(tmp_path / "a.nii.gz", numbers.astype(dtype)), {"artery": [1], "vein": [2]})
    assert np.array_equal(actual, [numbers == 1, numbers == 2])


def test_new_rejects_ambiguous_mismatched_and_missing_labels(run_cli):
    write_subjects(2, lambda mask: np.where(np.indices(mask.shape)[0] % 2, mask, mask // 2))
    arguments = "new mine --images images --labels labels"
    assert "contains the values 127, 255" in run_cli(arguments)[2]
    assert run_cli(f"{arguments} --soft_labels")[0] == 0
    assert json.loads(Path("mine/configs/train.json").read_text())["soft_labels"] is True
    assert "mine exists" in run_cli(f"{arguments} --soft_labels")[2]
    arguments = "new other --images images --labels labels --soft_labels"
    save_image(Path("labels/Patient1_R_mask.png"), np.zeros((5, 6), np.uint8))
    assert "Patient1_R_mask.png is 6×5 pixels, but its image" in run_cli(arguments)[2]
    Path("labels/Patient1_R_mask.png").unlink()
    assert "Patient1_R.png has no label" in run_cli(arguments)[2]
    assert not Path("other").exists()


def test_new_pairs_images_and_labels_in_one_directory(run_cli, data_directory):
    assert run_cli(f"new mine --images {data_directory}/CHASE_DB1 --labels {data_directory}/CHASE_DB1")[0] == 0
    samples = read_split(Path("mine/split.csv"))
    assert [sample.label.name for sample in samples] == [f"{sample.image.stem}_1stHO.png" for sample in samples]
    assert (len(samples), len({sample.person for sample in samples})) == (28, 14)


def test_multi_class_metadata_matches_monai_schema(run_cli, golden_directory):
    write_subjects(2, lambda mask: np.where(np.indices(mask.shape)[0] % 2, mask // 255, mask // 127))
    assert run_cli("new mine --images images --labels labels --like pgmamba_rossa --classes artery,vein")[0] == 0
    monai.bundle.verify_metadata("mine/configs/metadata.json", str(golden_directory / "meta_schema.json"))
