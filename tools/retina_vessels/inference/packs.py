"""Unpacking the zip archive that `pack` writes, so that it serves wherever a bundle's directory does."""

import os
import zipfile
import zlib
from pathlib import Path

from filelock import FileLock

from custom_nets.errors import InputError
from custom_nets.utils.hashing import hash_file

HASH_LENGTH = 16


def get_cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "retina-vessels"


def unpack_bundle(archive_path: Path) -> Path:
    """Return the bundle's directory in the cache. Each version of an archive is unpacked once."""
    directory = get_cache_directory() / f"pack-{hash_file(archive_path)[:HASH_LENGTH]}"
    directory.mkdir(parents=True, exist_ok=True)
    with FileLock(directory / ".lock"):
        if not (directory / ".ready").exists():
            try:
                with zipfile.ZipFile(archive_path) as archive:
                    archive.extractall(directory)
            except (zipfile.BadZipFile, zlib.error) as error:
                raise InputError(f"cannot unpack {archive_path}: {error}") from error
            (directory / ".ready").touch()
    configs = [*directory.glob("configs/inference.json"), *directory.glob("*/configs/inference.json")]
    if len(configs) != 1:
        raise InputError(f"{archive_path} contains {len(configs)} bundles with a configs/inference.json, expected 1")
    return configs[0].parents[1]
