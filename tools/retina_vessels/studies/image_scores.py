"""Reading the scores of each image back from an evaluation's metrics.csv."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from custom_nets.errors import InputError
from custom_nets.evaluation.files import IDENTIFIERS
from custom_nets.io.csv_files import parse_float, read_csv


@dataclass(frozen=True)
class ImageScores:
    """One row of metrics.csv."""

    file: str
    subject_id: str
    scores: dict[str, float]

    def to_row(self) -> dict[str, object]:
        return {"file": self.file, "person": self.subject_id, **self.scores}


def read_image_scores(evaluation_directory: Path, score_names: Sequence[str] = ()) -> dict[str, ImageScores]:
    """By file: `score_names`, which every image must have, or by default every score, with NaN for an empty one."""
    path = evaluation_directory / "metrics.csv"
    images: dict[str, ImageScores] = {}
    for row in read_csv(path, "file", "person", *score_names):
        scores = {name: parse_float(row, name, path) for name in score_names or row if name not in IDENTIFIERS}
        empty_names = [name for name in score_names if math.isnan(scores[name])] if row["person"] else ["person"]
        if empty_names:
            raise InputError(f"{path} has no {empty_names[0]} for {row['file']}")
        if row["file"] in images:
            raise InputError(f"{path} lists {row['file']} twice")
        images[row["file"]] = ImageScores(row["file"], row["person"], scores)
    return images
