import subprocess
import sys

import pytest
from helpers import make_drive

from custom_nets import bundle
from custom_nets.errors import InputError
from custom_nets.workflow import run_bundle


def run_monai_command(config_file, *arguments):
    command = [sys.executable, "-m", "monai.bundle", "run", "--config_file", config_file, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_monai_command_reports_input_error_in_one_line(repository_root, tmp_path):
    (make_drive(tmp_path) / "training/1st_manual/22_manual1.gif").unlink()
    config_file = repository_root / "bundles/vfgsnet_drive/configs/train.json"
    process = run_monai_command(config_file, "--dataset_dir", tmp_path, "--output_dir", tmp_path / "run")
    assert process.returncode == 1
    assert "Traceback" not in process.stderr
    assert process.stderr.splitlines()[-1].startswith(f"error: {tmp_path}/training/images/22_training.tif has no label")


def test_other_errors_keep_their_traceback(tmp_path):
    config_file = tmp_path / "config.json"
    config_file.write_text('{"imports": ["$import custom_nets.bundle as bundle"], "run": ["$1 / 0"]}')
    stderr = run_monai_command(config_file).stderr
    assert "Traceback" in stderr
    assert "ZeroDivisionError" in stderr
    with pytest.raises(RuntimeError, match="Failed to evaluate"):
        run_bundle([config_file])


def test_python_callers_catch_input_error(repository_root, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        bundle.images_to_segment(str(tmp_path / "missing"), str(tmp_path / "masks"))
    with pytest.raises(InputError, match="does not exist"):
        run_bundle(
            [repository_root / "bundles/vfgsnet_drive/configs/train.json"], dataset_dir=str(tmp_path / "missing")
        )


def test_inference_script_exits_with_status_2_on_input_error(repository_root, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["inference.py", str(tmp_path / "missing"), str(tmp_path / "masks")])
    with pytest.raises(SystemExit, match=r"^2$"):
        bundle.inference_command(repository_root / "bundles/pgmamba_rossa")
    assert "error: --dataset_dir must be an image or a directory" in capsys.readouterr().err
