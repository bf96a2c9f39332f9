"""Strict JPEG decoding. Pillow decodes corrupt data without an error, into a partly wrong image."""

import re

import numpy as np
import simplejpeg

from custom_nets.errors import InputError

MAX_ALIGNMENT_BYTES = 8
COLOUR_SPACES = {"RGB": "RGB", "L": "GRAY"}  # by Pillow's mode


def decode_valid_jpeg(content: bytes, mode: str) -> np.ndarray | None:
    """Check and decode in one pass, to the same pixels as Pillow. None for CMYK, or if libjpeg has any warning."""
    if mode not in COLOUR_SPACES:
        return None
    try:
        return simplejpeg.decode_jpeg(content, COLOUR_SPACES[mode], strict=True)
    except ValueError:
        return None


def _is_padding(content: bytes, byte_count: int, marker: bytes) -> bool:
    """Whether the `byte_count` bytes before some occurrence of `marker` are padding."""
    offsets = (match.start() for match in re.finditer(re.escape(marker), content))
    # Padding repeats one value. Undecoded data has several, even that of a black border.
    is_constant = (len(set(content[max(0, offset - byte_count) : offset])) == 1 for offset in offsets)
    return byte_count <= MAX_ALIGNMENT_BYTES or any(is_constant)


def check_jpeg(content: bytes) -> None:
    """Raise `InputError` if libjpeg reports corrupt compressed data. Its other warnings are ignored."""
    try:
        simplejpeg.decode_jpeg(content, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        extraneous = re.search(r"(\d+) extraneous bytes before marker 0x(..)", str(error))
        if extraneous and _is_padding(content, int(extraneous[1]), bytes.fromhex(f"ff{extraneous[2]}")):
            return
        if "Corrupt JPEG data" in str(error):
            raise InputError(f"the file is damaged ({error})") from error
