"""Files that release 0.1.0 (commit fd56b13) stored open in every later release.

format1.tar.xz holds what that commit wrote under /srv/study, for a tiny PG-Mamba and a tiny VFGS-Net: a bundle from
`new` with its split.csv, model.pt and checkpoint.pt after 4 epochs of 25 steps, its pack, a results directory, and an
evaluation. Never regenerate the archive or weaken these tests. They use public names only.
"""

import csv
import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import monai.bundle
import numpy as np
import pytest
import torch
from PIL import Image

import retina_vessels

ORIGINAL_DIRECTORY = "/srv/study"
IMAGE_NAMES = [f"{index}_L.png" for index in range(4)]

for_each_bundle = pytest.mark.parametrize("name", ["angiograms", "photographs"])


@pytest.fixture(autouse=True)
def _extract_study(tmp_path, monkeypatch):
    """Extract the archive to the working directory, and point its absolute paths there."""
    with tarfile.open(Path(__file__).with_name("format1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    for path in [*tmp_path.rglob("*.json"), *tmp_path.rglob("split.csv")]:
        path.write_bytes(path.read_bytes().replace(ORIGINAL_DIRECTORY.encode(), tmp_path.resolve().as_posix().encode()))
    monkeypatch.chdir(tmp_path)


def read_rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def read_mask(path):
    return np.array(Image.open(path)) > 0


def assert_matches_stored_mask(mask, name, image_name):
    expected = read_mask(f"results/{name}/masks/{image_name}.png")
    assert expected.sum() > 300
    assert (mask != expected).sum() <= 0.01 * expected.sum()  # other processors round differently


def run_command(*arguments):
    subprocess.run([sys.executable, "-m", "retina_vessels", *arguments], check=True)


@for_each_bundle
def test_new_bundle_segments_to_stored_masks(name):
    results = retina_vessels.segment(f"data/{name}/images", bundle=name)
    assert [result.file for result in results] == IMAGE_NAMES
    for result in results:
        assert_matches_stored_mask(result.mask, name, result.file)


@for_each_bundle
def test_pack_downloads_loads_and_segments(name):
    monai.bundle.download(name, url=Path(f"dist/{name}_v0.1.0.zip").resolve().as_uri(), bundle_dir="zoo")
    state = monai.bundle.load(name, bundle_dir="zoo", device="cpu").state_dict()
    torch.testing.assert_close(state, torch.load(f"{name}/models/model.pt"), atol=0, rtol=0)
    image = f"data/{name}/images/0_L.png"
    assert_matches_stored_mask(retina_vessels.segment(image, bundle=f"zoo/{name}").mask, name, "0_L.png")
    config_file = f"zoo/{name}/configs/inference.json"
    monai.bundle.run(config_file=config_file, bundle_root=f"zoo/{name}", dataset_dir=image, output_dir="masks")
    assert_matches_stored_mask(read_mask("masks/0_L.png.png"), name, "0_L.png")


def test_bundle_inference_script_runs():
    subprocess.run([sys.executable, "angiograms/scripts/inference.py", "data/angiograms/images", "masks"], check=True)
    assert_matches_stored_mask(read_mask("masks/1_L.png.png"), "angiograms", "1_L.png")


@for_each_bundle
def test_checkpoint_resumes_and_evaluates_on_stored_split(name):
    stored = torch.load(f"{name}/models/checkpoint.pt")
    monai.bundle.run(config_file=f"{name}/configs/train.json", epochs=5, learning_rate=0.02)
    resumed = torch.load(f"{name}/models/checkpoint.pt")
    assert (stored["format"], stored["epoch"], resumed["epoch"]) == (1, 4, 5)
    assert {int(state["step"]) for state in resumed["optimizer"].values()} == {125}
    assert resumed["best"]["dice"] >= stored["best"]["dice"]

    monai.bundle.run(config_file=[f"{name}/configs/train.json", f"{name}/configs/evaluate.json"])
    rows = read_rows(f"{name}/evaluation/metrics.csv")
    assert [(file, row["person"]) for file, row in rows.items()] == [("3_L.png", "3")]
    assert float(rows["3_L.png"]["dice"]) == pytest.approx(resumed["best"]["dice"], abs=0.01)


@for_each_bundle
def test_new_bundle_is_a_base_for_new_and_packs_again(name):
    run_command("new", "derived", "--like", name, "--images", f"data/{name}/images", "--labels", f"data/{name}/labels")
    monai.bundle.run(config_file="derived/configs/train.json", epochs=1, steps_per_epoch=1, learning_rate=1e-8)
    assert_matches_stored_mask(
        retina_vessels.segment(f"data/{name}/images/0_L.png", bundle="derived").mask, name, "0_L.png"
    )
    run_command("pack", name, "--out", "repacked")
    assert Path(f"repacked/{name}_v0.1.0.zip").is_file()


@for_each_bundle
def test_results_directory_keeps_every_stored_value_when_extended(name):
    output_directory = Path("results", name)
    stored_rows = read_rows(output_directory / "results.csv")
    stored_settings = json.loads((output_directory / "run.json").read_bytes())["settings"]
    stored_masks = {path: path.read_bytes() for path in output_directory.glob("masks/*.png")}
    retina_vessels.segment(shutil.copy(f"data/{name}/images/0_L.png", "extra.png"), output_directory, bundle=name)

    rows = read_rows(output_directory / "results.csv")
    assert sorted(rows) == [*IMAGE_NAMES, "extra.png"]
    for file, stored in stored_rows.items():
        assert stored.pop("message") in rows[file]["message"]
        assert {column: rows[file][column] for column in stored} == stored
    assert stored_settings.items() <= json.loads((output_directory / "run.json").read_bytes())["settings"].items()
    assert all(path.read_bytes() == content for path, content in stored_masks.items())


@for_each_bundle
def test_results_directory_resumes(name):
    stored_rows = read_rows(f"results/{name}/results.csv")
    retina_vessels.segment(f"data/{name}/images", f"results/{name}", bundle=name, table="table.csv")
    rows = read_rows(f"results/{name}/results.csv")
    assert list(rows) == IMAGE_NAMES
    for file, stored in stored_rows.items():
        assert stored.keys() <= rows[file].keys()
        for column in ("mask", "participant", "pixel_size_um", "scale_source"):
            assert rows[file][column] == stored[column]
        assert float(rows[file]["vessel_density"]) == pytest.approx(float(stored["vessel_density"]), rel=0.01)


def test_results_directory_evaluates_and_compares_with_stored_scores():
    run_command("evaluate", "results/angiograms", "data/angiograms/labels", "--out", "rescored")
    stored_rows, rows = read_rows("scores/metrics.csv"), read_rows("rescored/metrics.csv")
    assert [row["dice"] for row in rows.values()] == [row["dice"] for row in stored_rows.values()]
    run_command("compare", "scores", "rescored", "--out", "comparison")
    assert "| dice | 0.9702 ± 0.0080 | 0.9702 ± 0.0080 |" in Path("comparison/table.md").read_text("utf-8")
