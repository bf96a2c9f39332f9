"""SHA-256 hashes of files and values."""

import hashlib
import json
from pathlib import Path


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_json(value: object) -> str:
    """A 16-digit id for a JSON-serialisable value. Stored results contain these ids."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
