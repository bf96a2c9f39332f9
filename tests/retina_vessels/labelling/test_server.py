"""MONAI Label's real server, over HTTP, with the requests that its 3D Slicer plug-in makes."""

import io
import runpy
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
from helpers import COLOUR_FORMATS, GREY_FORMATS, compute_dice, save_image, save_nifti
from PIL import Image

from benchmarks.label_server import run_label_server, run_server
from retina_vessels import segment
from retina_vessels.inference.registry import list_shipped_bundles
from retina_vessels.labelling.environment import install_server_environment

pytestmark = pytest.mark.installs
STOCK_APP_NEEDS = ("torchvision==0.29.2", "pydicom<3", "itk-io")


def decode_png(content):
    image = Image.open(io.BytesIO(content))
    assert image.format == "PNG"
    return np.array(image)


def decode_nrrd(content):
    header = nrrd.read_header(file := io.BytesIO(content))
    return nrrd.read_data(header, file), header


def assert_masks_equal_segment(client, model, name, expected):
    assert np.array_equal(decode_png(client.request_inference(model, name)), expected)
    voxels, header = decode_nrrd(client.request_inference(model, name, result_extension=".nrrd", result_dtype="uint8"))
    assert (voxels.dtype, header["space"]) == (np.uint8, "left-posterior-superior")
    assert np.array_equal(voxels, expected.T[..., None])
    assert np.array_equal(header["space directions"], np.eye(3)) and not header["space origin"].any()


def test_every_format_is_listed_served_and_segmented_upright(tmp_path, photograph, angiogram):
    files = {}
    for directory, formats, pixels in (
        ("eyes", COLOUR_FORMATS, photograph),
        ("scans", GREY_FORMATS, angiogram[:, :300]),
    ):
        (tmp_path / directory).mkdir()
        for index, (name, (write, _)) in enumerate(formats.items()):
            files[f"{directory}/{index}{name.partition('.')[0]}"] = path = tmp_path / directory / f"{index}{name}"
            write(path, pixels)
    (tmp_path / "._junk.jpg").touch()
    with run_label_server(tmp_path) as client:
        assert client.send_request("GET", "/datastore/?output=all").json()["objects"].keys() == files.keys()
        models = client.get_info()["models"]
        assert list(models) == ["vessels", "vfgsnet_fundus", "pgmamba_rossa", "vfgsnet_anatomy", "pgmamba_capillaries"]
        assert models["vfgsnet_anatomy"]["labels"] == {"artery": 1, "vein": 2, "disc": 3}
        for name in files:
            shown = decode_png(client.send_request("GET", "/datastore/image", params={"image": name}).content)
            expected = photograph if name.startswith("eyes") else angiogram[:, :300]
            assert abs(np.atleast_3d(shown).astype(int) - np.atleast_3d(expected)).mean() < 3
            if name.endswith(("rotated", "ybr_jpeg", "IM0001", "slice")):
                model = "vfgsnet_fundus" if name.startswith("eyes") else "pgmamba_rossa"
                assert_masks_equal_segment(client, model, name, segment(files[name]).mask)

        upload = save_nifti(tmp_path / ".upload.nii.gz", angiogram, (0.01, 0.02)).read_bytes()
        _, header = decode_nrrd(
            client.request_inference("pgmamba_rossa", "", {"file": ("a.nii.gz", upload)}, result_extension=".nrrd")
        )
        np.testing.assert_allclose(header["space directions"], np.diag([-0.02, -0.01, 1]), atol=1e-6)

        assert "no image" in client.send_request("POST", "/infer/pgmamba_rossa?image=absent", 400).text
        for headers in ({"Origin": "https://example.org"}, {"Host": "example.org"}):
            client.send_request("GET", "/datastore/?output=all", 403, headers=headers)
        listening = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        addresses = {row[1] for row in listening if row[3] == "0A" and row[1].endswith(f":{client.port:04X}")}
        assert addresses == {f"0100007F:{client.port:04X}"}


def test_label_select_train_and_infer_cycle(repository_root, data_directory, tmp_path):
    studies, shipped = tmp_path / "studies", repository_root / "bundles/pgmamba_rossa/models/model.pt"
    before, labels = shipped.read_bytes(), {}
    for number in (101, 102, 103, 104):
        image = np.array(Image.open(data_directory / f"ROSSA/val/image/{number}.png"))[:, :300]
        save_image(studies / f"{number}.png", image)
        foreground = np.array(Image.open(data_directory / f"ROSSA/val/label/{number}.png"))[:, :300] > 0
        labels[str(number)] = (
            foreground | np.roll(foreground, 2, 1) | np.roll(foreground, -2, 1)
        )  # a rater who draws them wide
    noise = np.random.default_rng(0).normal(0, 60, image.shape)
    save_image(studies / "noisy.png", (image * 0.5 + 60 + noise).clip(0, 255).astype(np.uint8))
    (studies / "damaged.png").touch()
    with run_label_server(studies) as client:
        assert "at least 2 subjects" in client.send_request("POST", "/train/pgmamba_rossa?run_sync=true", 400).text
        first = decode_png(client.request_inference("pgmamba_rossa", "104")) > 0
        for name in ("101", "102", "103"):
            voxels = labels[name].T[..., None].astype(np.int16)
            nibabel.save(nibabel.Nifti1Image(voxels, np.diag([-1, -1, 1, 1])), path := tmp_path / "tmpa1.nii.gz")
            if name == "103":
                nrrd.write(str(path := tmp_path / "tmpa2.nrrd"), voxels)
            client.send_request(
                "PUT", f"/datastore/label?image={name}", files={"label": (path.name, path.read_bytes())}
            )
        wrong = {"label": ("a.png", save_image(tmp_path / "a.png", image[:9]).read_bytes())}
        assert "300×9 pixels" in client.send_request("PUT", "/datastore/label?image=104", 400, files=wrong).text

        offered = [client.send_request("POST", "/activelearning/uncertainty", json={}).json() for _ in range(2)]
        assert [entry["id"] for entry in offered] == ["noisy", "104"]
        probability = segment(studies / "104.png", probabilities=True).probability
        assert offered[1]["uncertainty"] == pytest.approx(
            np.minimum(probability, 1 - probability).sum() / probability.sum(), 1e-3
        )
        assert np.array_equal(np.array(Image.open(offered[1]["path"])), image)

        client.send_request(
            "POST", "/train/pgmamba_rossa", json={"max_epochs": 1, "steps_per_epoch": 8, "batch_size": 1}
        )
        for _ in range(300):
            if (task := client.send_request("GET", "/train/").json())["status"] not in ("SUBMITTED", "RUNNING"):
                break
            time.sleep(1)
        assert task["status"] == "DONE", task["details"]
        second = decode_png(client.request_inference("pgmamba_rossa", "104")) > 0
    assert compute_dice(second, labels["104"]) > compute_dice(first, labels["104"]) + 0.02
    weights = studies / "trained/pgmamba_rossa/model.pt"
    assert np.array_equal(second, segment(studies / "104.png", bundle="pgmamba_rossa", weights=weights).mask)
    assert shipped.read_bytes() == before


def create_slicer_client(port, directory, monkeypatch):
    """The client of the Slicer module, which MONAI Label's package contains. It imports `cgi`, which 3.13 removed."""
    subprocess.run([sys.executable, "-m", "pip", "install", "--target", directory / "site", "legacy-cgi"], check=True)
    monkeypatch.syspath_prepend(directory / "site")
    path = install_server_environment().parents[1] / "monailabel/plugins/slicer/MONAILabel/MONAILabelLib/client.py"
    return runpy.run_path(str(path))["MONAILabelClient"](f"http://127.0.0.1:{port}", str(directory))


def save_slicer_volume(path, plane):
    """With spacings of 0.02 and 0.01 mm, and an origin of (3, 4, 5) in RAS."""
    affine = nibabel.affines.from_matvec(np.diag([-0.02, -0.01, 1]), [3, 4, 5])
    nibabel.save(nibabel.Nifti1Image(plane.T[..., None], affine), path)
    return str(path)


def test_slicer_client_uploads_infers_and_follows_training(data_directory, tmp_path, photograph, monkeypatch):
    images, labels = (
        {name: np.array(Image.open(data_directory / f"ROSSA/val/{kind}/{name}.png")) for name in ("101", "102")}
        for kind in ("image", "label")
    )
    studies = tmp_path / "studies"
    stored_content = save_image(studies / "101.png", images["101"]).read_bytes()
    save_image(studies / "labels/final/101.png", np.uint8(labels["101"] > 0))
    save_image(studies / "photograph.png", photograph)
    save_image(studies / "labels/final/photograph.png", np.uint8(photograph[..., 1] > 100))
    with run_label_server(studies) as client:
        slicer = create_slicer_client(client.port, tmp_path, monkeypatch)
        model, trainer = (next(iter(slicer.info()[key])) for key in ("models", "trainers"))  # as Slicer preselects
        options = {"result_extension": ".nrrd", "result_dtype": "uint8"}
        voxels, _ = nrrd.read(slicer.infer(model, "photograph", options)[0])
        assert np.array_equal(voxels[..., 0].T, segment(photograph).mask)
        for name, pixels in images.items():  # one is stored already, and one is new
            slicer.upload_image(save_slicer_volume(tmp_path / "upload.nii.gz", pixels), name)
            voxels, header = nrrd.read(slicer.infer(model, name, options)[0])
            assert compute_dice(voxels[..., 0].T > 0, labels[name] > 0) > 0.8
            np.testing.assert_allclose(header["space directions"], np.diag([0.02, 0.01, 1]), atol=1e-6)
            np.testing.assert_allclose(header["space origin"], [-3, -4, 5])
            served = client.send_request("GET", "/datastore/image", params={"image": name}).content
            assert served == (tmp_path / "upload.nii.gz").read_bytes()
        for name, cause in (("101", "rename the upload"), ("../outside", "inside the directory")):
            with pytest.raises(Exception, match=cause):
                slicer.upload_image(str(tmp_path / "upload.nii.gz"), name)
        slicer.save_label("102", save_slicer_volume(tmp_path / "label.nii.gz", np.uint8(labels["102"] > 0)))
        assert slicer.datastore()["objects"]["101"]["labels"].keys() == {"final"}
        assert [path.read_bytes() for path in studies.glob("101.*")] == [stored_content]

        slicer.train_start(trainer, {"max_epochs": 3, "steps_per_epoch": 3, "batch_size": 1})
        running_epochs = set()
        while (task := slicer.train_status())["status"] in ("SUBMITTED", "RUNNING"):
            stats = next(iter(slicer.info()["train_stats"].values()))
            if stats and "total_time" not in stats:
                running_epochs.add(stats["epoch"])
            time.sleep(0.3)
        assert task["status"] == "DONE", task["details"]
        stats = next(iter(slicer.info()["train_stats"].values()))
    assert len(running_epochs) > 1
    assert (stats["epoch"], stats["total_epochs"], stats["total_time"] > 0) == (3, 3, True)
    assert 0.7 < stats["best_metric"] <= 1
    assert [path.parent.name for path in studies.glob("trained/*/model.pt")] == ["pgmamba_rossa"]


def test_anatomy_bundle_is_served_and_fine_tuned(tmp_path, photograph):
    for name, pixels in {"1": photograph, "2": photograph[:, ::-1]}.items():
        save_image(tmp_path / f"studies/{name}.png", pixels)
    classes = segment(photograph, bundle="vfgsnet_anatomy").classes
    with run_label_server(tmp_path / "studies") as client:
        for name in "21":
            content = client.request_inference("vfgsnet_anatomy", name)
            client.send_request("PUT", f"/datastore/label?image={name}", files={"label": ("label.png", content)})
        label = decode_png(content)
        assert np.array_equal(label == 1, classes["artery"])
        assert np.array_equal(label == 3, classes["disc"] & ~classes["artery"] & ~classes["vein"])
        options = {"max_epochs": 1, "steps_per_epoch": 2, "batch_size": 1}
        client.send_request("POST", "/train/vfgsnet_anatomy?run_sync=true", json=options)
        tuned = decode_png(client.request_inference("vfgsnet_anatomy", "1"))
    assert not np.array_equal(tuned, label)
    assert all(compute_dice(tuned == number, label == number) > 0.7 for number in (1, 2, 3))


def test_stock_app_serves_the_bundles(repository_root, tmp_path, photograph, angiogram):
    python = install_server_environment(STOCK_APP_NEEDS)
    shutil.copytree(python.parents[1] / "monailabel/sample-apps/monaibundle", app := tmp_path / "app")
    shutil.copytree(repository_root / "bundles", app / "model", dirs_exist_ok=True)
    images = {"vfgsnet_fundus": photograph, "pgmamba_rossa": angiogram[:, :300]}
    names = sorted(list_shipped_bundles())
    for name, pixels in images.items():
        save_image(tmp_path / f"studies/{name}.jpg", pixels, quality=98)
    command = [python, "-m", "monailabel.main", "start_server", "--app", app, "--studies", tmp_path / "studies"]
    for key, value in {"models": ",".join(names), "zoo_source": "ngc", "sam2": "false"}.items():
        command += ["--conf", key, value]
    with run_server(*command, "--host", "127.0.0.1") as client:
        assert sorted(client.get_info()["trainers"]) == names
        assert sorted(client.get_info()["models"]) == [
            name for name in names if (app / "model" / name / "models").exists()
        ]
        for name in images:
            expected = segment(tmp_path / f"studies/{name}.jpg").mask
            assert (
                compute_dice(decode_png(client.request_inference(name, name)) > 0, expected) > 0.999
            )  # another PyTorch, and unfolded blocks
            voxels, _ = decode_nrrd(
                client.request_inference(name, name, result_extension=".nrrd", result_dtype="uint8")
            )
            assert compute_dice(voxels[..., 0].T > 0, expected) > 0.999
