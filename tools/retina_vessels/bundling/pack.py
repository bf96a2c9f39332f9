"""Packing a bundle as the zip archive that `monai.bundle.download` expects, without private data."""

import io
import json
import re
import zipfile
from pathlib import Path

from monai.bundle import ConfigParser

from custom_nets.data.splits import read_split
from custom_nets.errors import InputError
from custom_nets.io.discovery import get_image_stem
from custom_nets.networks.weights import load_weights, read_state_dict, serialize_state
from custom_nets.utils.atomic import write_atomically
from custom_nets.utils.hashing import hash_file
from retina_vessels.bundling.attribution import PROJECT_ATTRIBUTION, make_attribution
from retina_vessels.bundling.catalogue.spec import CUSTOM_LAYOUT
from retina_vessels.inference.registry import BASELINES_DIRECTORY, find_bundle

TEXT_FILE_PATTERNS = ("LICENSE", "docs/README.md", "configs/logging.conf", "configs/**/*.json", "scripts/*.py")
LOCAL_PATH_PATTERNS = (
    r"(?<![\w:/.)}-])(?:(?:/[\w.-]+){2,}|~/\S*)",  # /data/eyes, ~/eyes
    r"(?<![\w:/.)}-])[A-Za-z]:[\\/]\S*",  # C:\eyes
    r"(?<![\w:/\\])(?:\\{2,}|//)[\w.-]+[\\/]+\w\S*",  # \\server\eyes, //server/eyes
    r"\b(?:afp|cifs|file|nfs|smb)://\S+",
)
MIN_PRIVATE_NAME_LENGTH = 5  # a shorter name, such as 12, would match unrelated text
ZIP_FILE_ATTRIBUTES = 0o644 << 16  # the Unix mode is in the upper 16 bits


def _compile_private_pattern(bundle_directory: Path) -> re.Pattern[str]:
    """Return a pattern for local and network paths, and for the file names and subject IDs in split.csv."""
    split_path = bundle_directory / "split.csv"
    samples = read_split(split_path) if split_path.exists() else []
    paths = [path for sample in samples for path in (sample.image, *sample.label_paths)]
    names = {path.name for path in paths} | {sample.person for sample in samples}
    # A stem that is one lower-case word, such as `image`, would match the configs.
    names |= {stem for stem in map(get_image_stem, paths) if stem and not re.fullmatch("[a-z]+", stem)}
    name_patterns = [rf"(?<![\w.]){re.escape(name)}(?!\w)" for name in names if len(name) >= MIN_PRIVATE_NAME_LENGTH]
    return re.compile("|".join([*LOCAL_PATH_PATTERNS, *name_patterns]))


def _read_public_text(path: Path, private_pattern: re.Pattern[str]) -> bytes:
    """Read a text file and reset its `bundle_root`. Raise `InputError` if it contains private data."""
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".json":
        text = re.sub(r'("bundle_root":\s*)"(?:[^"\\]|\\.)*"', r'\1"."', text)
    # The suffix in an expression such as `@bundle_root + '/models/initial.pt'` is not an absolute path.
    if match := private_pattern.search(text.replace("+ '/", "")):
        raise InputError(f"{path} contains {match[0]!r}, which is a path, a file name or a person; remove it")
    return text.encode()


def _build_archive(contents: dict[str, bytes]) -> bytes:
    """Return a zip archive without timestamps, so that its hash depends only on `contents`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in contents.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = ZIP_FILE_ATTRIBUTES
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _is_custom_bundle(root: Path) -> bool:
    train_path = root / "configs/train.json"
    return train_path.exists() and json.loads(train_path.read_bytes()).get("layout") == CUSTOM_LAYOUT


def _attribute_metadata(root: Path, metadata_json: bytes, author: str | None) -> bytes:
    """Credit `author`. Version 0.1.0 of `new` credited this project with the user's bundle, which is removed."""
    metadata = json.loads(metadata_json)
    if author or (_is_custom_bundle(root) and metadata.get("authors") == PROJECT_ATTRIBUTION["authors"]):
        return (json.dumps(metadata | make_attribution(author), indent=2) + "\n").encode()
    return metadata_json


def pack_bundle(name_or_path: str | Path, output_directory: Path, author: str | None = None) -> Path:
    """Write `<name>_v<version>.zip` and its `.sha256` file, and return the path of the archive."""
    bundle = find_bundle(name_or_path)
    root = bundle.root
    parser = ConfigParser()
    parser.read_config(bundle.config)
    load_weights(parser.get_parsed_content("network_def"), bundle.weights)  # raises if they do not match the network

    private_pattern = _compile_private_pattern(root)
    text_paths = [path for pattern in TEXT_FILE_PATTERNS for path in root.glob(pattern)]
    contents = {path: _read_public_text(path, private_pattern) for path in text_paths}
    if not _is_custom_bundle(root):  # MONAI's commands take overlays by path, so the archive needs the shared ones
        for path in BASELINES_DIRECTORY.glob("*.json"):
            contents.setdefault(root / "configs/baselines" / path.name, path.read_bytes())
    # Only bare state dicts: a checkpoint contains image names, and MONAI silently loads nothing from it.
    for path in (bundle.weights, root / "models/initial.pt"):
        if path.exists():
            contents[path] = serialize_state(read_state_dict(path))

    metadata_path = root / "configs/metadata.json"
    contents[metadata_path] = _attribute_metadata(root, contents[metadata_path], author)
    version = json.loads(contents[metadata_path])["version"]
    archive_path = output_directory / f"{bundle.name}_v{version}.zip"
    members = {f"{bundle.name}/{path.relative_to(root).as_posix()}": contents[path] for path in sorted(contents)}
    write_atomically(archive_path, _build_archive(members))
    write_atomically(Path(f"{archive_path}.sha256"), f"{hash_file(archive_path)}  {archive_path.name}\n")
    return archive_path
