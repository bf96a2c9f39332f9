"""Atomic writes and directory locks, so that neither a kill nor a concurrent run damages a file."""

import secrets
from collections.abc import Iterable
from pathlib import Path

from filelock import AcquireReturnProxy, BaseFileLock, Timeout

from custom_nets.errors import InputError

TEMPORARY_PREFIX = ".draft-"


def acquire_lock(lock: BaseFileLock, directory: Path) -> AcquireReturnProxy:
    """Acquire the lock of `directory` without blocking, or raise `InputError`."""
    try:
        return lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"another run is writing to {directory}") from None


def remove_temporary_files(paths: Iterable[Path]) -> None:
    """Delete those of `paths` that a process left when it was killed during `write_atomically`."""
    for path in paths:
        if path.name.startswith(TEMPORARY_PREFIX):
            path.unlink()


def write_atomically(path: Path, content: bytes | str) -> None:
    """Write to a temporary file and rename it to `path`. Text is encoded as UTF-8."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(TEMPORARY_PREFIX + secrets.token_hex(8))
    try:
        temporary_path.write_bytes(content if isinstance(content, bytes) else content.encode(errors="backslashreplace"))
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
