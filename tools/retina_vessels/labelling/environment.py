"""The server's environment: MONAI Label's packages, on top of the one that runs this command.

PyTorch and this package are shared, so the server gives the same masks, and the user's environment is not changed.
"""

import hashlib
import os
import site
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from custom_nets.errors import InputError
from retina_vessels.inference.packs import get_cache_directory

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
# Their requirements would bring SAM 2, and older NumPy and jsonschema than the rest can use.
WITHOUT_DEPENDENCIES = ("monailabel==0.8.5", "pydicom-seg==0.4.1")


def install_server_environment(extra: Sequence[str] = ()) -> Path:
    """The environment's Python. The first call installs it, with any `extra` packages."""
    specification = repr([sys.prefix, sys.version, REQUIREMENTS.read_bytes(), WITHOUT_DEPENDENCIES, extra])
    directory = get_cache_directory() / f"label-{hashlib.sha256(specification.encode()).hexdigest()[:12]}"
    python = directory / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    with FileLock(directory.with_suffix(".lock")):
        if not (directory / "ready").exists():
            print(f"Installing MONAI Label in {directory}. This happens once.", file=sys.stderr)
            venv.create(directory, clear=True, symlinks=os.name != "nt", with_pip=True)
            shared_directories = site.getsitepackages()
            if site.ENABLE_USER_SITE:
                shared_directories.append(site.getusersitepackages())
            lines = "".join(f"import site; site.addsitedir({path!a})\n" for path in shared_directories)
            Path(sysconfig.get_path("purelib", "venv", {"base": str(directory)}), "shared.pth").write_text(
                lines, encoding="ascii"
            )
            for arguments in (["--requirement", str(REQUIREMENTS), *extra], ["--no-deps", *WITHOUT_DEPENDENCIES]):
                if subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments]).returncode:
                    raise InputError("pip could not install MONAI Label; its message is above")
            (directory / "ready").touch()
    return python
