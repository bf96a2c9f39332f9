import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import make_synthetic_pair, read_csv, save_image
from PIL import Image


@pytest.fixture(autouse=True)
def _create_image(tmp_path):
    save_image(tmp_path / "1e3/a.png", make_synthetic_pair(0)[0])


def test_demo_segments_the_sample_photograph(run_cli):
    status, output, progress = run_cli("demo")
    assert (status, output.startswith("1 ok, 0 suspect, 0 failed"), "1/1" in progress) == (0, True, True)
    (row,) = read_csv(Path("results/demo/results.csv"))
    assert (row["bundle"], Image.open(f"results/demo/{row['mask']}").size) == ("vfgsnet_fundus", (1411, 1411))


def test_version_flag_prints_package_version(run_cli, repository_root):
    version = tomllib.loads((repository_root / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert run_cli("--version")[:2] == (0, f"retina-vessels {version}\n")


def test_arguments_stay_text_and_boolean_flags_consume_none(run_cli):
    save_image(Path("a,b/b.png"), make_synthetic_pair(1)[0])
    assert run_cli("segment --overlays 1e3 a,b --out 001 --pixel-size-um=7")[0] == 0
    assert [(row["overlay"], row["pixel_size_um"]) for row in read_csv(Path("001/results.csv"))] == [
        ("overlays/a.png.jpg", "7"),
        ("overlays/b.png.jpg", "7"),
    ]


def test_failed_input_sets_exit_status_1(run_cli):
    Path("1e3/empty.jpg").touch()
    Path("1e3/eye.heic").touch()
    status, output, errors = run_cli("segment 1e3 --out out")
    assert "Skipped files that are not images: 1 × .heic" in errors
    assert (status, "1 failed" in output, "failed: empty.jpg: the file is empty" in errors) == (1, True, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("segmnet 1e3", "did you mean segment?"),
        ("segment 1e3", "--out"),
        ("segment 1e3 --out", "--out needs a value"),
        ("segment --out out", "no input"),
        ("segment absent --out out", "absent does not exist"),
        ("segment 1e3 --out out --overlay", "did you mean --overlays?"),
        ("segment 1e3 --out out --bundle unet", "neither a bundle directory nor one of"),
        ("segment 1e3 --out out --bundle vfgsnet_drive", "monai.bundle run training"),
        ("segment 1e3 --out out --device gpu", "the device 'gpu' cannot be used"),
        ("segment 1e3 --out out --pixel_size_um -3", "must be a number"),
        ("segment 1e3 --out out --pixel_size_um 3 --field_mm 3", "not both"),
        ("segment 1e3 --out out --rings_mm 3,1,6", "three increasing"),
        ("segment 1e3 --out out --table absent.csv", "absent.csv: No such file"),
        ("segment 1e3 --out 1e3/a.png", "is a file"),
        ("measure 1e3 --out out --images absent", "absent does not exist"),
        ("demo extra", "too many"),
    ],
)
def test_invalid_command_prints_one_line_before_any_work(run_cli, line, message):
    status, output, errors = run_cli(line)
    assert (status, output, errors.count("\n"), Path("out/results.csv").exists()) == (2, "", 1, False)
    assert message in errors


def test_help_loads_no_heavy_library():
    arguments = ["-X", "importtime", "-c", "from retina_vessels.cli import main; main()", "segment", "--help"]
    process = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    assert "--pixel_size_um" in process.stdout + process.stderr
    assert not {"torch", "numpy", "cv2", "monai"} & {
        line.split("|")[-1].strip() for line in process.stderr.splitlines()
    }


def test_segment_loads_monai_without_its_optional_modules(tmp_path):
    image_path = save_image(tmp_path / "a.png", make_synthetic_pair(0)[0])
    program = "import sys; from retina_vessels.cli import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", program, "segment", image_path, "--out", tmp_path / "out"]
    modules = set(subprocess.check_output(command, text=True).split())
    assert {"monai", "pandas.core", "ignite.engine", "matplotlib.pyplot", "scipy.stats"} & modules == {"monai"}


def test_everything_that_segment_may_import_later_loads_without_the_optional_modules():
    program = """
import importlib, pkgutil
from retina_vessels.cli.cohorts import OPTIONAL_MONAI_MODULES, hide_modules
with hide_modules(OPTIONAL_MONAI_MODULES):
    import nibabel, nrrd, pydicom, tifffile, torch._dynamo
    packages = [f"custom_nets.{name}" for name in ("imaging", "io", "networks", "transforms")]
    packages += [f"retina_vessels.{name}" for name in ("cohort", "inference", "measurement", "quality", "results")]
    for package in packages:
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            importlib.import_module(module.name)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_command_that_imported_triton_exits_without_a_leak_report(tmp_path):
    pytest.importorskip("triton")
    mask_path = save_image(tmp_path / "a.png", make_synthetic_pair(0)[1])
    program = "import triton.language; from retina_vessels.cli import main; main()"
    command = [sys.executable, "-c", program, "measure", mask_path, "--out", tmp_path / "out"]
    assert "leaked" not in subprocess.run(command, capture_output=True, text=True, check=True).stderr
