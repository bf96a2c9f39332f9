"""Splitting subjects into training, validation and test parts, and reading and writing split.csv."""

import hashlib
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from custom_nets.data.annotations import Annotations
from custom_nets.data.layouts import Sample
from custom_nets.errors import InputError
from custom_nets.io.csv_files import read_csv, write_csv

COLUMNS = ("image", "label", "person", "part")
PARTS = ("train", "val", "test")
MIN_TRAINING_SUBJECTS = 2  # one for training and one for validation
MIN_SUBJECTS_FOR_TEST_PART = 10
TEST_STRIDE = 5
VALIDATION_STRIDE = 10


def _shuffle_subjects(samples: Iterable[Sample]) -> list[str]:
    """Return the unique subject IDs in a pseudo-random order that is the same in every run."""
    subject_ids = {sample.person for sample in samples}
    return sorted(subject_ids, key=lambda subject_id: hashlib.sha256(subject_id.encode(errors="replace")).digest())


def _assign_parts(samples: list[Sample], subject_ids: list[str], test_ids: list[str]) -> list[Sample]:
    parts = dict.fromkeys(test_ids, "test")
    remaining_ids = [subject_id for subject_id in subject_ids if subject_id not in parts]
    parts |= dict.fromkeys(remaining_ids[::VALIDATION_STRIDE], "val")
    return [sample._replace(part=parts.get(sample.person, "train")) for sample in samples]


def split_by_subject(samples: list[Sample], test: bool = True) -> list[Sample]:
    """Assign a fifth of the subjects to `test` if there are at least ten, and a tenth of the rest to `val`."""
    subject_ids = _shuffle_subjects(samples)
    if len(subject_ids) < MIN_TRAINING_SUBJECTS:
        raise InputError(
            f"a train/validation split requires at least {MIN_TRAINING_SUBJECTS} subjects with labels, "
            f"got {len(subject_ids)}"
        )
    has_test_part = test and len(subject_ids) >= MIN_SUBJECTS_FOR_TEST_PART
    return _assign_parts(samples, subject_ids, subject_ids[::TEST_STRIDE] if has_test_part else [])


def split_k_fold(samples: list[Sample], fold: int, folds: int) -> list[Sample]:
    """Split the samples that have a `label` by subject: one of `folds` is `test`, and a tenth of the rest `val`."""
    labelled_samples = [sample for sample in samples if sample.label]
    subject_ids = _shuffle_subjects(labelled_samples)
    if not 0 <= fold < folds:
        raise InputError(f"fold must be from 0 to {folds - 1}, got {fold}")
    test_ids = subject_ids[fold::folds]
    if folds > len(subject_ids) or len(subject_ids) - len(test_ids) < MIN_TRAINING_SUBJECTS:
        raise InputError(
            f"cannot split {len(subject_ids)} subjects with folds={folds}: each fold requires 1 test subject and "
            f"{MIN_TRAINING_SUBJECTS} others"
        )
    return _assign_parts(labelled_samples, subject_ids, test_ids)


def _format_path(path: Path, base_directory: Path) -> str:
    absolute_path = Path(os.path.abspath(path))  # noqa: PTH100 - `resolve` would replace the name of a symbolic link
    if absolute_path.is_relative_to(base_directory):
        return absolute_path.relative_to(base_directory).as_posix()
    return absolute_path.as_posix()


def write_split(path: Path, samples: list[Sample]) -> None:
    """Write split.csv. Paths under its directory are written as relative paths, so that the directory can be moved."""
    format_path = partial(_format_path, base_directory=path.parent.absolute())
    rows = [
        {
            "image": format_path(sample.image),
            "label": format_path(sample.label) if sample.label else None,
            "person": sample.person,
            "part": sample.part,
            **sample.annotations.to_columns(format_path),
        }
        for sample in samples
    ]
    annotation_columns = {column for row in rows for column in row}.difference(COLUMNS)
    write_csv(path, [*COLUMNS, *sorted(annotation_columns)], rows)


def read_split(path: Path) -> list[Sample]:
    """Read a split.csv, which a user may have edited. A subject or an image in two parts is an error."""
    samples = []
    assigned_parts: dict[str | Path, str] = {}
    for row in read_csv(path, *COLUMNS):
        image, label, subject_id, part = (row[name].strip() for name in COLUMNS)
        if not any((image, label, subject_id, part)):
            continue
        part = part.lower()
        if part not in PARTS:
            raise InputError(f"{path}: the part of {image} must be train, val or test, got {part!r}")
        label_path = path.parent / label if label else None
        sample = Sample(path.parent / image, label_path, subject_id or image, part, Annotations.from_columns(row, path))
        for identifier in (sample.person, sample.image):
            if assigned_parts.setdefault(identifier, part) != part:
                raise InputError(f"{path}: {identifier} is in both {assigned_parts[identifier]} and {part}")
        samples.append(sample)
    return samples
