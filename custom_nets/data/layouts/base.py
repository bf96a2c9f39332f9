"""The types that data set layouts are written with."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from custom_nets.data.annotations import Annotations
from custom_nets.errors import InputError
from custom_nets.io.discovery import get_image_stem

MAX_REPORTED_ERRORS = 5


class Sample(NamedTuple):
    """An image and its labels: one row of split.csv."""

    image: Path
    label: Path | None
    person: str  # the subject ID
    part: str  # `train`, `val` or `test`
    annotations: Annotations = Annotations()

    @property
    def label_paths(self) -> list[Path]:
        return [self.label, *self.annotations.paths] if self.label else self.annotations.paths


class DatasetFiles(NamedTuple):
    """The image files and CSV tables under the root directory of a data set."""

    root: Path
    paths: list[Path]
    tables: tuple[Path, ...] = ()

    def match_paths(self, pattern: str) -> dict[str, Path]:
        """Return the paths whose `directory/stem` ends in the regular expression, keyed by its first group.

        Two paths with the same key are an error, unless one is the gzipped copy of the other.
        """
        paths_by_key: dict[str, Path] = {}
        for path in self.paths:
            if match := re.search(f"/{pattern}$", f"/{path.parent.as_posix()}/{get_image_stem(path)}", re.IGNORECASE):
                first_path = paths_by_key.setdefault(match[1], path)
                if path != first_path and path.name != f"{first_path.name}.gz":
                    raise InputError(f"{first_path} and {path} are duplicates; keep one copy under {self.root}")
        return paths_by_key

    def match_pairs(self, image_pattern: str, label_pattern: str, label_template: str) -> list[tuple[str, Path, Path]]:
        """Return (key, image, label) for every image, sorted by key. An unpaired file is an error.

        Args:
            label_template: formats a key as the expected label name, for the error message.
        """
        images, labels = self.match_paths(image_pattern), self.match_paths(label_pattern)
        errors = [f"{images[key]} has no label ({label_template.format(key)})" for key in images if key not in labels]
        errors += [f"{labels[key]} has no image" for key in labels if key not in images]
        if len(errors) > MAX_REPORTED_ERRORS:
            errors[MAX_REPORTED_ERRORS:] = [f"and {len(errors) - MAX_REPORTED_ERRORS} more"]
        if errors:
            raise InputError("; ".join(errors))
        return [(key, images[key], labels[key]) for key in sorted(images)]


class PublishedFolds(NamedTuple):
    """The layout of a data set whose authors published cross-validation folds."""

    list_fold_samples: Callable[[DatasetFiles, int], list[Sample]]
    fold_count: int


type Layout = Callable[[DatasetFiles], list[Sample]] | PublishedFolds
"""Lists the samples of a data set, or none if the files are not from that data set."""
