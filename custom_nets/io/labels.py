"""Decoding labels and masks. They are read as integers, and their encoding is decided here and nowhere else."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageColor

from custom_nets.errors import InputError
from custom_nets.io.decoders import decode_file
from custom_nets.io.readers import infer_full_scale, to_nonnegative_floats
from custom_nets.io.stored_pixels import normalize_shape
from custom_nets.types import LabelEncoding, LabelMap, PixelSpacing

type Classes = Mapping[str, Sequence[int | str]]
"""Each class's values in a label: grey levels, or colours such as `red` or `#00ff00`. Classes may share a value."""

MAX_CLASS_NUMBER = 8  # a label whose maximum is larger contains intensities
MAX_OBSERVER_COUNT = 10
MAX_EDGE_FRACTION = 0.5  # of a dark class's pixels, beside bright ones
QUANTIZATION_SCALE = 2**16 - 1  # for fractional values
GREY_CODE = 0x010101
MAX_VALUES_SHOWN = 6


def _convert_to_integers(values: np.ndarray) -> tuple[np.ndarray, int]:
    """Unsigned integer values, and their full scale."""
    if values.dtype == bool:
        return values.view(np.uint8), 1
    if values.dtype.kind == "u":
        return values, int(infer_full_scale(int(values.max())))
    floats = to_nonnegative_floats(values)
    full_scale = infer_full_scale(float(floats.max()))
    if (floats == np.rint(floats)).all():
        return floats.astype(np.min_scalar_type(int(full_scale))), int(full_scale)
    return np.rint(floats * (QUANTIZATION_SCALE / full_scale)).astype(np.uint16), QUANTIZATION_SCALE


def _has_class_levels(levels: np.ndarray, full_scale: int) -> bool:
    """Whether several grey levels are classes, as 127 and 255 may be, rather than observers' votes or blurred edges."""
    values = np.unique(levels[levels > 0])
    if len(values) > MAX_CLASS_NUMBER:
        return False
    votes = (np.rint(np.linspace(0, full_scale, count + 1)) for count in range(2, MAX_OBSERVER_COUNT + 1))
    if values[-1] == full_scale and any(np.isin(values, fractions).all() for fractions in votes):
        return False
    is_bright = levels > full_scale // 2
    is_edge = cv2.dilate(is_bright.view(np.uint8), np.ones((3, 3), np.uint8))[(levels > 0) & ~is_bright]
    return not is_edge.size or bool(is_edge.mean() < MAX_EDGE_FRACTION)


def decode_label(values: np.ndarray, spacing: PixelSpacing | None = None, soft: bool = False) -> LabelMap:
    """Convert an array of any numeric type. Unless `soft` is set, the encoding is inferred from the values."""
    integers, full_scale = _convert_to_integers(normalize_shape(values))
    soft_label = LabelMap(integers, LabelEncoding.SOFT, full_scale, spacing)
    if soft:
        return soft_label
    levels = soft_label.levels
    minimum, maximum = int(levels.min()), int(levels.max())
    if 1 < maximum <= MAX_CLASS_NUMBER:
        return LabelMap(integers, LabelEncoding.CLASSES, maximum, spacing)
    if ((levels != minimum) & (levels != maximum)).any():
        has_classes = minimum == 0 and _has_class_levels(levels, full_scale)
        return LabelMap(integers, LabelEncoding.CLASSES, maximum, spacing) if has_classes else soft_label
    # The background is not always 0: DRIVE's second observer's labels are 3 and 253.
    return LabelMap(integers, LabelEncoding.BINARY, max(maximum, 1) if minimum in (0, maximum) else full_scale, spacing)


def read_label_map(source: Path | str | np.ndarray, soft: bool = False) -> LabelMap:
    """Read a file or convert an array; see `decode_label`."""
    if isinstance(source, np.ndarray):
        return decode_label(source, soft=soft)
    stored = decode_file(Path(source))
    return decode_label(stored.values, stored.spacing, soft)


def read_label(source: Path | str | np.ndarray, soft: bool = False) -> np.ndarray:
    """A (height, width) mask, or if `soft` float32 from 0 to 1."""
    label = read_label_map(source, soft)
    return label.to_probability() if soft else label.to_mask()


def parse_colour_code(value: int | str) -> int:
    """A grey level or a CSS colour as 0xRRGGBB."""
    try:
        return int.from_bytes([value] * 3 if isinstance(value, int) else ImageColor.getrgb(value)[:3])
    except ValueError:
        raise InputError(f"{value!r} is neither a grey level up to 255 nor a colour such as red or #ff0000") from None


def compute_colour_codes(label: LabelMap) -> np.ndarray:
    """Each pixel's value in the form of `parse_colour_code`."""
    if label.values.shape[2] == 1:
        return label.values[..., 0] * np.int64(GREY_CODE)
    colours = label.values if label.values.max() <= 255 else np.rint(label.values * (255 / label.full_scale))
    return colours.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)


def format_label_values(codes: np.ndarray) -> str:
    """Colour codes in the notation of `--classes`."""
    shown = codes[:MAX_VALUES_SHOWN].tolist()
    text = ", ".join(f"#{code:06x}" if code % GREY_CODE else str(code // GREY_CODE) for code in shown)
    return text if len(codes) == len(shown) else f"{text} and {len(codes) - len(shown)} more"


def read_classes(path: Path | str, classes: Classes) -> np.ndarray:
    """(classes, height, width) masks. A non-zero value that is in no class raises `InputError`."""
    codes = compute_colour_codes(read_label_map(path))
    masks = np.stack([np.isin(codes, [parse_colour_code(value) for value in values]) for values in classes.values()])
    if len(unknown_codes := np.unique(codes[(codes != 0) & ~masks.any(0)])):
        raise InputError(f"{path} contains values that are in no class: {format_label_values(unknown_codes)}")
    return masks


def parse_classes(text: str) -> Classes:
    """Parse `artery,vein`, which means the values 1 and 2, or `artery=red+lime,vein=blue+lime`."""
    classes: dict[str, list[int | str]] = {}
    for number, definition in enumerate(text.split(","), 1):
        name, _, values = definition.partition("=")
        name = name.strip().lower()
        if not re.fullmatch(r"[a-z]\w*", name, re.ASCII) or name in (*classes, "background"):
            raise InputError(f"a class name must be unique, alphanumeric and not 'background', got {name!r}")
        values = values.strip() or str(number)
        classes[name] = [int(value) if value.isdecimal() else value for value in values.split("+")]
        if any(parse_colour_code(value) == 0 for value in classes[name]):
            raise InputError(f"the class {name} cannot be black, which is the background")
    return classes
