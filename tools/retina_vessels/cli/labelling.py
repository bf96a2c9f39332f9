"""The `label` command."""

import json
import os
import subprocess
import sys
from pathlib import Path

from custom_nets.errors import InputError
from retina_vessels import labelling
from retina_vessels.cli.arguments import parse_positive_integer
from retina_vessels.inference.registry import find_bundle
from retina_vessels.labelling.environment import install_server_environment
from retina_vessels.labelling.image_ids import map_ids_to_files
from retina_vessels.types import AUXILIARY_BUNDLES, DEFAULT_BUNDLES


def label(images: str, *, bundle: str | None = None, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Start a MONAI Label server, to correct masks in 3D Slicer and to learn from them. The first run installs it.

    Args:
        images: the directory of images. Labels and trained weights are saved in it.
        bundle: a shipped bundle's name, or a bundle's directory. By default, all that `segment` runs.
        host: the address to listen on. The server has no passwords, so any other lets the network see the images.
        port: the port to listen on.
    """
    if not Path(images).is_dir() or not map_ids_to_files(Path(images)):
        raise InputError(f"{images} is not a directory of images")
    names = [bundle] if bundle else [*DEFAULT_BUNDLES.values(), *AUXILIARY_BUNDLES.values()]
    directories = [find_bundle(name).root for name in names]
    port = parse_positive_integer("port", port)
    environment = {
        "MONAI_LABEL_APP_DIR": str(Path(labelling.__file__).parent),
        "MONAI_LABEL_STUDIES": str(Path(images).resolve()),
        "MONAI_LABEL_APP_CONF": json.dumps(
            {"bundles": [str(directory.resolve()) for directory in directories], "host": host}
        ),
        "MONAI_LABEL_SERVER_PORT": str(port),
        "MONAI_LABEL_AUTO_UPDATE_SCORING": "false",  # it would start a process for every next image
        "PYTHONPATH": os.environ.get("PYTHONPATH", ""),  # without it, MONAI Label's training never starts
    }
    command = [
        str(install_server_environment()),
        "-m",
        "uvicorn",
        f"{labelling.__name__}.server:app",
        "--host",
        host,
        "--port",
        str(port),
    ]
    if os.name == "nt":
        sys.exit(subprocess.call(command, env=os.environ | environment))
    os.execve(command[0], command, os.environ | environment)  # so that stopping this process stops the server


COMMANDS = (label,)
