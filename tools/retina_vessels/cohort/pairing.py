"""Pairing an image with its mask, label or field by name, in the conventions of public data sets and tools."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from custom_nets.errors import InputError
from custom_nets.io.discovery import get_image_stem

_LABEL_ROLES = (
    "mask|label|labels|seg|pred|prediction|gt|vessel|vessels|fov|field|1stho|2ndho|manual1|manual2|ah|vk|av|avmanual"
    "|artery|arteries|vein|veins|disc|capillary|capillaries"
)
_ROLES = f"{_LABEL_ROLES}|test|training"
_ROLE_AFFIX = re.compile(rf"^({_ROLES})[_-]|[_.-]({_ROLES})$")
_FIRST_OBSERVER = re.compile(r"_1stHO\.|_manual1\.|\.ah\.")


def _list_keys(name: str) -> list[str]:
    """Ever looser forms of a file name: unchanged, without each suffix in turn, and then without each role affix."""
    keys = [PurePosixPath(name).name.casefold()]
    while shorter := get_image_stem(Path(keys[-1])):
        keys.append(shorter)
    while (shorter := _ROLE_AFFIX.sub("", keys[-1], count=1)) not in ("", keys[-1]):
        keys.append(shorter)
    return keys


def is_label_name(name: str) -> bool:
    """Whether the name has a label's role affix, as `01_mask.png` and `Image_01L_1stHO.png` do."""
    return bool(re.search(rf"^({_LABEL_ROLES})[_-]|[_.-]({_LABEL_ROLES})\.", _list_keys(name)[0]))


def _get_directory(name: str) -> PurePosixPath:
    return PurePosixPath(name).parent


class _Match(NamedTuple):
    """Sorts from the best to the worst."""

    is_in_other_directory: bool
    looseness: int
    candidate: str


class Pairing(NamedTuple):
    """Every name is in one of the two mappings."""

    paths: dict[str, Path]
    errors: dict[str, str]


class _FileMatcher:
    def __init__(self, names: Collection[str], candidates: Collection[str], kind: str) -> None:
        self.kind = kind
        self.name_directories = set(map(_get_directory, names))
        self.candidate_directories = set(map(_get_directory, candidates))
        self.candidates_by_key: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for candidate in candidates:
            for looseness, key in enumerate(_list_keys(candidate)):
                self.candidates_by_key[key].append((looseness, candidate))

    def _are_different_subjects(self, directory: PurePosixPath, other: PurePosixPath) -> bool:
        """Whether two directories are alternatives, as `p1` and `p2` are, rather than roles such as `images`."""
        own_parts = [part for part in directory.parts if part not in other.parts]
        other_parts = [part for part in other.parts if part not in directory.parts]
        if not (own_parts and other_parts):
            return False
        are_parallel_trees = directory in self.candidate_directories or other in self.name_directories
        patterns, other_patterns = ({re.sub(r"\d+", "0", part) for part in parts} for parts in (own_parts, other_parts))
        return are_parallel_trees or bool(patterns & other_patterns)

    def find_match(self, name: str) -> _Match:
        """The closest name, preferably in the same directory. A tie is an error."""
        directory = _get_directory(name)
        matches = sorted(
            {
                _Match(_get_directory(candidate) != directory, own_looseness + looseness, candidate)
                for own_looseness, key in enumerate(_list_keys(name))
                for looseness, candidate in self.candidates_by_key.get(key, [])
                if not self._are_different_subjects(directory, _get_directory(candidate))
            }
        )
        if not matches:
            raise InputError(f"{name} has no {self.kind} of a matching name")
        if len(matches) > 1 and matches[0][:2] == matches[1][:2]:
            raise InputError(f"the {self.kind} of {name} could be {matches[0].candidate} or {matches[1].candidate}")
        return matches[0]


def _are_labels_of_one_image(names: Collection[str]) -> bool:
    """Whether the names differ only by role, as two observers' labels in one directory do."""
    return len(set(map(_get_directory, names))) == 1 and all(map(is_label_name, names))


def pair_files(names: Collection[str], candidates: Mapping[str, Path], kind: str) -> Pairing:
    """Give each name its own candidate, which is a `kind` of file. Of several that claim one, only the closest gets it.

    Names on both sides are paths relative to a directory.
    """
    matcher = _FileMatcher(names, candidates, kind)
    pairing = Pairing({}, {})
    claims: dict[str, dict[str, _Match]] = defaultdict(dict)
    for name in names:
        try:
            match = matcher.find_match(name)
            claims[match.candidate][name] = match
        except InputError as error:
            pairing.errors[name] = str(error)
    for candidate, matches in claims.items():
        best = min(matches.values())
        closest = [name for name, match in matches.items() if match == best]
        for name in matches:
            if closest == [name] or _are_labels_of_one_image(matches):
                pairing.paths[name] = candidates[candidate]
            else:
                pairing.errors[name] = f"{candidate} would be the {kind} of {' and '.join(matches)}"
    return pairing


def require_pairs(names: Collection[str], candidates: Mapping[str, Path], kind: str) -> dict[str, Path]:
    """`pair_files`, raising the first error."""
    pairing = pair_files(names, candidates, kind)
    if pairing.errors:
        raise InputError(next(iter(pairing.errors.values())))
    return {name: pairing.paths[name] for name in names}


def match_labels(names: Collection[str], labels: Mapping[str, Path], kind: str, extra_labels: bool) -> dict[str, Path]:
    """The label of each name, which is that of a `kind` of file. No label may be shared, nor left over by default."""
    # Where a data set keeps images and several observers in one directory, the first observer's files are the labels.
    labels = {name: path for name, path in labels.items() if _FIRST_OBSERVER.search(name)} or labels
    paths = require_pairs(names, labels, "label")
    owners: dict[Path, str] = {}
    for name, path in paths.items():
        if owners.setdefault(path, name) != name:
            raise InputError(f"{path.name} would be the label of {owners[path]} and {name}")
    unpaired = sorted(name for name, path in labels.items() if path not in owners)
    if unpaired and not extra_labels:
        raise InputError(
            f"{len(unpaired)} labels have no {kind}, such as {unpaired[0]}; pass --extra_labels to ignore them"
        )
    return paths
