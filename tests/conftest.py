import os
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import monai  # noqa: F401  (before an in-process `segment` command imports it without Ignite)
import numpy as np
import pytest
import torch
from PIL import Image
from skimage.data import retina

from retina_vessels import cli

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads this when a kernel is defined

ROOT = Path(__file__).parents[1]


def get_shared_directory(name):
    path = Path(os.environ.get("RETINA_VESSELS_SHARED", ROOT.parent / "shared")) / name
    if not path.is_dir():
        pytest.skip(f"{path} is absent; set RETINA_VESSELS_SHARED to the directory that contains {name}/")
    return path


@pytest.fixture(scope="session")
def data_directory():
    return get_shared_directory("data")


@pytest.fixture(scope="session")
def golden_directory():
    return get_shared_directory("golden")


@pytest.fixture(scope="session")
def repository_root():
    return ROOT


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def photograph():
    """scikit-image's fundus photograph, smaller and not square."""
    return np.array(Image.fromarray(retina()).resize((706, 706), Image.LANCZOS).crop((-30, 0, 760, 706)))


@pytest.fixture(scope="session")
def angiogram(data_directory):
    return np.array(Image.open(data_directory / "ROSSA/val/image/101.png"))


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """Runs a `retina-vessels` command line in an empty directory, and returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "ENVIRONMENT", {})

    def run(line):
        monkeypatch.setattr(sys, "argv", ["retina-vessels", *line.split()])
        try:
            cli.main()
        except SystemExit as exit_request:
            return exit_request.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run


@pytest.fixture
def http_server(tmp_path):
    """A directory, and the address at which a server on loopback serves it."""
    (directory := tmp_path / "site").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield directory, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
