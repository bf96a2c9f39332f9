import shutil
from pathlib import Path

import pytest
from anatomy_data import make_hrf_av, make_idrid
from helpers import make_drive, make_rossa, make_stare, make_synthetic_pair, make_woives, save_image

from custom_nets.data.samples import find_samples
from custom_nets.data.splits import read_split
from retina_vessels.bundling import datasets


def test_download_is_unpacked_checked_and_split(run_cli, http_server, data_directory):
    served_directory, address = http_server
    shutil.make_archive(served_directory / "CHASEDB1", "zip", data_directory / "CHASE_DB1")
    status, output, progress = run_cli(f"data CHASE_DB1 --source {address}/CHASEDB1.zip")
    assert (status, "18 images train, 2 validate and 8 test" in output, "MB" in progress) == (0, True, True)
    assert [path.name for path in Path("data").iterdir()] == ["chasedb1"]
    for original in (data_directory / "CHASE_DB1").glob("Image_*"):
        assert Path("data/chasedb1", original.name).read_bytes() == original.read_bytes()
    assert run_cli("data chasedb1")[0] == 0  # it is there, so nothing is fetched


@pytest.mark.parametrize(
    ("name", "make_dataset"),
    [("stare", make_stare), ("drive", make_drive), ("rossa", make_rossa), ("woives", make_woives)],
)
def test_installed_dataset_has_the_samples_of_its_source(run_cli, tmp_path, name, make_dataset):
    make_dataset(tmp_path / "downloads")
    if name != "stare":
        save_image(Path("downloads/holiday.jpg"), make_synthetic_pair(0)[0])
    assert run_cli(f"data {name} --source downloads --out set")[0] == 0
    assert not list(Path("set").rglob("holiday*"))
    Path("set").rename("moved")
    expected = [(s.image.read_bytes(), s.label.read_bytes(), *s[2:]) for s in find_samples(name, "downloads", "x")]
    for samples in (find_samples(name, "moved", "y"), read_split(Path("moved/split.csv"))):
        assert [(s.image.read_bytes(), s.label.read_bytes(), *s[2:]) for s in samples] == expected


def test_rossa_install_excludes_other_datasets_in_its_repository(run_cli, tmp_path):
    for name in ("ROSSA", "OCTA500_3M"):
        make_rossa(tmp_path / "repository/dataset" / name)
    assert "8 images train, 2 validate and 2 test" in run_cli("data rossa --source repository")[1]
    assert len(list(Path("data/rossa").rglob("*.png"))) == 24


def test_failed_download_reports_the_cause_and_leaves_no_files(run_cli, http_server, tmp_path, monkeypatch):
    served_directory, address = http_server
    url = f"{address}/WOIVES_v1.0.zip"
    monkeypatch.setitem(datasets.SOURCES, "woives", datasets.SOURCES["woives"]._replace(urls=(url,)))
    assert f"Fetch {url} by hand" in run_cli("data woives")[2]
    shutil.make_archive(served_directory / "WOIVES_v1.0", "zip", make_woives(tmp_path / "fake"))
    assert "e921284a" in run_cli("data woives")[2]
    assert "needs a registration" in run_cli("data drive")[2]
    assert not list(Path("data").iterdir())


def test_installed_hrf_av_and_idrid_form_the_anatomy_layout(run_cli, tmp_path):
    make_hrf_av(tmp_path / "downloads")
    make_idrid(tmp_path / "downloads")
    assert "2 images train, 1 validate and 1 test" in run_cli("data HRF-AV --source downloads")[1]
    assert "vfgsnet_anatomy" in run_cli("data idrid --source downloads")[1]
    shutil.copytree("data/hrf_av/images", "data/hrf/images")

    def describe_samples(samples):
        return [(s.image.name, s.part, s.annotations.points, [path.name for path in s.label_paths]) for s in samples]

    expected = describe_samples(find_samples("anatomy", "downloads", "unpacked"))
    assert describe_samples(find_samples("anatomy", "data", "unpacked")) == expected
    stored_samples = read_split(Path("data/hrf_av/split.csv")) + read_split(Path("data/idrid/split.csv"))
    assert [description[:3] for description in describe_samples(stored_samples)] == [row[:3] for row in expected]
