"""Installation as users do it: in a clean environment, outside the checkout, with no version constraints."""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest
from helpers import read_csv
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

REPOSITORY_ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text("utf-8"))["project"]
CURRENT_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


@pytest.mark.installs
def test_install_from_git_url_and_from_wheel_runs_demo(tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PIP_CONSTRAINT")}
    shipped_names = sorted(path.parents[1].name for path in REPOSITORY_ROOT.glob("bundles/*/configs/metadata.json"))

    def run_program(program, *arguments):
        command = [tmp_path / "env/bin" / program, *arguments]
        process = subprocess.run(command, cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE, text=True)
        return process.stdout

    run_program("pip", "wheel", "--no-deps", REPOSITORY_ROOT)
    sources = {"git": f"git+{REPOSITORY_ROOT.as_uri()}", "wheel": next(tmp_path.glob("*.whl"))}
    for name, source in sources.items():
        run_program("pip", "install", "--no-compile", source)
        run_program("retina-vessels", "demo", "--out", name)
        assert [row["status"] for row in read_csv(tmp_path / name / "results.csv")] == ["ok"]
        directories = [Path(line.strip()) for line in run_program("retina-vessels", "bundles").splitlines()[2::3]]
        assert [directory.name for directory in directories] == shipped_names
        assert all(path.is_relative_to(tmp_path / "env") and (path / "LICENSE").exists() for path in directories)
        pack_output = run_program("retina-vessels", "pack", "vfgsnet_fundus", "--out", name)
        assert pack_output.startswith(f"{name}/vfgsnet_fundus_v")
        assert not any(any(tmp_path.glob(f"env/lib/*/site-packages/{top}")) for top in ("tools", "bundles"))
        run_program("pip", "uninstall", "--yes", "retina-vessels")


def test_pinned_versions_satisfy_declared_ranges():
    lines = [line.partition("#")[0].strip() for line in (REPOSITORY_ROOT / "requirements.txt").read_text().splitlines()]
    pins = {pin.name: next(iter(pin.specifier)).version for pin in map(Requirement, filter(None, lines))}
    for dependency in map(Requirement, PROJECT["dependencies"]):
        assert pins[dependency.name] in dependency.specifier, dependency
    assert (REPOSITORY_ROOT / ".python-version").read_text().strip() in SpecifierSet(PROJECT["requires-python"])


@pytest.fixture
def create_venv(tmp_path):
    """Run a copy of create_venv.sh for a Python version, with only this Python and three utilities on PATH."""
    (tmp_path / "tools").mkdir()
    (tmp_path / "bin").mkdir()
    script = shutil.copy(REPOSITORY_ROOT / "tools/create_venv.sh", tmp_path / "tools")
    for program in ("sh", "cat", "dirname"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    (tmp_path / f"bin/python{CURRENT_VERSION}").symlink_to(Path(sys.executable).resolve())

    def run_script(version):
        (tmp_path / ".python-version").write_text(f"{version}\n")
        return subprocess.run(["sh", script], env={"PATH": str(tmp_path / "bin")}, capture_output=True, text=True)

    return run_script


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_create_venv_explains_how_to_install_missing_python(create_venv, tmp_path):
    process = create_venv("3.99")
    assert process.returncode == 1
    assert "Python 3.99 is not installed" in process.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.mark.installs
def test_create_venv_replaces_environment_of_other_python_version(create_venv, tmp_path):
    (tmp_path / ".venv/bin").mkdir(parents=True)
    for program in ("python", "pip"):
        (tmp_path / ".venv/bin" / program).write_text("#!/bin/sh\necho 3.11\n")
        (tmp_path / ".venv/bin" / program).chmod(0o755)
    assert create_venv(CURRENT_VERSION).returncode == 0
    assert f"version = {CURRENT_VERSION}." in (tmp_path / ".venv/pyvenv.cfg").read_text()
