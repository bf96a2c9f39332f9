"""The layers that are drawn over an image, and the previews that store them for the report and for notebooks."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NotRequired, TypedDict

import numpy as np

LAYER_TITLES = {
    "vessels": "Vessels",
    "arteries_veins": "Arteries and veins",
    "capillaries": "Capillaries",
    "disc": "Disc",
    "fovea": "Fovea",
    "zones": "Zones",
    "etdrs": "ETDRS grid",
    "faz": "FAZ",
    "ungradable": "Ungradable",
    "equivalents": "CRAE and CRVE vessels",
}
MASK_OPACITY = 0.7
LANDMARK_COLOUR = (60, 255, 90)
# A page that is opened from disk may load a script beside it, but may not fetch JSON.
_SCRIPT_PREFIX = b"document.currentScript.content = "

type Colour = tuple[int, int, int]
type Label = tuple[float, float, str]


@dataclass(frozen=True)
class Annotation:
    """Lines and text of one layer, in image coordinates."""

    layer: str
    colour: Colour
    lines: Sequence[np.ndarray]
    """Polylines of (count, 2) points."""
    labels: Sequence[Label] = ()


class Shape(TypedDict):
    """The stored form of a mask or of an `Annotation`."""

    layer: str
    colour: Colour
    mask: NotRequired[str]
    """A transparent PNG of the preview's size, in Base64."""
    lines: NotRequired[list[list[list[float]]]]
    labels: NotRequired[Sequence[Label]]


@dataclass(frozen=True)
class Previews:
    """The content of an image's two files in `previews/`."""

    background: bytes
    """A JPEG."""
    layers: bytes
    """From `serialize_shapes`."""


def serialize_shapes(shapes: Sequence[Shape]) -> bytes:
    """Return a script with `shapes`, in drawing order and in the background's coordinates."""
    return _SCRIPT_PREFIX + json.dumps(shapes, separators=(",", ":")).encode()


def parse_shapes(script: bytes) -> list[Shape]:
    return json.loads(script.removeprefix(_SCRIPT_PREFIX))
