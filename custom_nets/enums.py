"""The enumerations that both packages share. This module imports nothing heavy, so that `--help` can use it."""

import unicodedata
from enum import StrEnum


class Modality(StrEnum):
    FUNDUS = "fundus"
    OCTA = "octa"


class Laterality(StrEnum):
    LEFT = "left"
    RIGHT = "right"


_LATERALITY_NAMES = {
    Laterality.LEFT: ("l", "left", "os", "le"),
    Laterality.RIGHT: ("r", "right", "od", "re"),
}


def parse_laterality(text: str) -> Laterality | None:
    """The eye that a table's cell or a DICOM attribute names, or None if it names neither."""
    name = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).lower())).removesuffix("eye")
    return next((side for side, names in _LATERALITY_NAMES.items() if name in names), None)
