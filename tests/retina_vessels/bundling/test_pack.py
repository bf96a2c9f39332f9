import hashlib
import json
import shutil
import zipfile
from importlib.metadata import version
from pathlib import Path

import monai.bundle
import numpy as np
import pytest
import torch
from helpers import make_synthetic_pair, save_image
from PIL import Image

from retina_vessels import segment


@pytest.mark.parametrize("name", ["vfgsnet_fundus", "pgmamba_rossa"])
def test_pack_downloads_loads_and_segments(run_cli, repository_root, http_server, photograph, name):
    server_directory, url = http_server
    assert run_cli(f"pack {name} --out {server_directory}")[0] == 0
    archive = server_directory / f"{name}_v{version('retina-vessels')}.zip"
    assert Path(f"{archive}.sha256").read_text().split() == [
        hashlib.sha256(archive.read_bytes()).hexdigest(),
        archive.name,
    ]
    monai.bundle.download(name=name, url=f"{url}/{archive.name}", bundle_dir="empty")
    shipped = torch.load(repository_root / "bundles" / name / "models/model.pt")
    for workflow in ("train", "inference"):
        loaded = monai.bundle.load(name, bundle_dir="empty", device="cpu", workflow_type=workflow)
        torch.testing.assert_close(dict(loaded.state_dict()), shipped, check_dtype=False, atol=0, rtol=0)
    image = save_image(Path("eye.png"), photograph if "fundus" in name else make_synthetic_pair(0)[0])
    config = f"empty/{name}/configs/inference.json"
    monai.bundle.run(config_file=config, bundle_root=f"empty/{name}", dataset_dir="eye.png", output_dir="masks")
    assert np.array_equal(np.array(Image.open("masks/eye.png.png")) > 0, segment(image, bundle=name).mask)


def test_pack_serves_as_a_bundle_without_unzipping(run_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    image = save_image(Path("eye.png"), make_synthetic_pair(0)[0])
    run_cli("pack pgmamba_rossa --out packs")
    (archive,) = Path("packs").glob("*.zip")
    assert run_cli(f"segment eye.png --out results --bundle {archive}")[0] == 0
    mask = np.array(Image.open("results/masks/eye.png.png")) > 0
    assert np.array_equal(mask, segment(image, bundle="pgmamba_rossa").mask)

    archive.write_bytes(archive.read_bytes()[:5000])
    status, _, errors = run_cli(f"segment eye.png --out results --bundle {archive}")
    assert (status, "cannot unpack" in errors) == (2, True)


def test_pack_contains_no_private_data(run_cli, tmp_path):
    for index in range(2):
        image, mask = make_synthetic_pair(index)
        save_image(Path(f"images/Patient{index}_L.png"), image)
        save_image(Path(f"labels/Patient{index}_L.png"), mask)
    run_cli("new mine --images images --labels labels --like pgmamba_rossa")
    assert "no weights yet" in run_cli("pack mine --out packs")[2]
    monai.bundle.run(config_file="mine/configs/train.json", epochs=1, steps_per_epoch=2, batch_size=2, crop_size=64)
    shutil.copy("images/Patient0_L.png", "mine/docs")
    shutil.copy("mine/models/checkpoint.pt", "mine/models/model.pt")
    assert b"Patient" in Path("mine/models/model.pt").read_bytes()
    assert run_cli("pack mine --out packs")[0] == 0
    with zipfile.ZipFile("packs/mine_v0.1.0.zip") as archive:
        for name in archive.namelist():
            assert not name.endswith((".png", ".csv"))
            assert not any(private_text.encode() in archive.read(name) for private_text in ("Patient", tmp_path.name))
        archive.extractall("elsewhere")
    masks = [segment("images/Patient0_L.png", bundle=bundle).mask for bundle in ("mine", "elsewhere/mine")]
    assert masks[0].any() and np.array_equal(*masks)
    card = Path("mine/docs/README.md").read_text()
    for private_text in (
        "Patient1",
        "Patient1_L",
        "/home/someone/eyes",
        r"C:\eyes",
        r"\\nas\eyes",
        "//nas/eyes",
        "smb://nas/eyes",
    ):
        Path("mine/docs/README.md").write_text(f"{card}\nIt fails on {private_text} only.")
        assert f"README.md contains {private_text!r}" in run_cli("pack mine --out packs")[2]


@pytest.mark.parametrize(("option", "expected"), [("", "Not stated"), ("--author Ada", "Ada")])
def test_pack_of_custom_bundle_does_not_credit_this_project(run_cli, repository_root, option, expected):
    shutil.copytree(repository_root / "bundles/pgmamba_rossa", "mine")  # its metadata is as version 0.1.0's `new` wrote
    train_path = Path("mine/configs/train.json")
    train_path.write_text(json.dumps(json.loads(train_path.read_text()) | {"layout": "own"}))
    assert run_cli(f"pack mine --out packs {option}")[0] == 0
    with zipfile.ZipFile(next(Path("packs").glob("*.zip"))) as archive:
        metadata = json.loads(archive.read("pgmamba_rossa/configs/metadata.json"))
    assert metadata["authors"] == expected
    assert "maintainers" not in metadata["copyright"]
