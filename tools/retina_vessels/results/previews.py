"""Encoding an image's previews. They are blank outside the field, where a caption may name a patient."""

import base64
import math
import zlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from PIL import Image

from custom_nets.io.writers import convert_to_uint8
from custom_nets.utils.atomic import write_atomically
from retina_vessels.results.analysis import Drawing
from retina_vessels.results.layers import (
    LANDMARK_COLOUR,
    LAYER_TITLES,
    Annotation,
    Colour,
    Previews,
    Shape,
    serialize_shapes,
)
from retina_vessels.results.rendering import draw_shapes, encode_image
from retina_vessels.types import Structure

# The layer, colour and maximum alpha of each mask. Later masks cover earlier ones.
MASK_STYLES = {
    Structure.CAPILLARY: ("capillaries", (255, 196, 0), 255),
    Structure.VESSEL: ("vessels", (0, 229, 255), 255),
    Structure.VEIN: ("arteries_veins", (40, 110, 255), 255),
    Structure.ARTERY: ("arteries_veins", (255, 30, 60), 255),
    Structure.UNGRADABLE: ("ungradable", (200, 60, 255), 130),
}
OUTLINED_STRUCTURES = (Structure.DISC, Structure.FAZ)
OVERLAY_LAYERS = LAYER_TITLES.keys() - {"equivalents"}
MAX_SAVED_SIDE = 4096  # the whole resolution of nearly every camera, so that thin vessels can be judged
MAX_IN_MEMORY_SIDE = 1200


def _reduce_pixels(pixels: np.ndarray, factor: int) -> np.ndarray:
    """Average each block of `factor` × `factor` pixels."""
    if factor == 1:
        return pixels
    return cv2.resize(pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def _encode_mask(mask: np.ndarray, factor: int, colour: Colour, max_alpha: int) -> str:
    """Return a PNG in Base64, whose alpha is the coverage of each block of `factor` × `factor` pixels."""
    image = Image.fromarray(_reduce_pixels(mask.view(np.uint8) * np.uint8(255), factor))
    image.putpalette(bytes(colour) * 256)  # with fewer colours, Pillow packs the bits, which is four times as slow
    alphas = np.linspace(0, max_alpha, 256).astype(np.uint8).tobytes()
    png = encode_image(image, "PNG", transparency=alphas, compress_level=1, compress_type=zlib.Z_RLE)
    return base64.b64encode(png).decode()


def _outline_mask(layer: str, mask: np.ndarray) -> Annotation:
    contours = cv2.findContours(np.ascontiguousarray(mask).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return Annotation(layer, LANDMARK_COLOUR, [np.concatenate([line, line[:1]])[:, 0] + 0.5 for line in contours[0]])


def _list_shapes(drawing: Drawing, factor: int) -> Iterator[Shape]:
    for structure, (layer, colour, max_alpha) in MASK_STYLES.items():
        if structure in drawing.masks and (mask := drawing.masks[structure] & drawing.fov_mask).any():
            yield {"layer": layer, "colour": colour, "mask": _encode_mask(mask, factor, colour, max_alpha)}
    outlines = [_outline_mask(name, drawing.masks[name]) for name in OUTLINED_STRUCTURES if name in drawing.masks]
    for annotation in (*drawing.annotations, *outlines):
        if annotation.lines:
            yield {
                "layer": annotation.layer,
                "colour": annotation.colour,
                "lines": [(line / factor).round(1).tolist() for line in annotation.lines],
                "labels": [(round(x / factor), round(y / factor), text) for x, y, text in annotation.labels],
            }


def _draw_background(drawing: Drawing, factor: int) -> np.ndarray:
    """Return (height, width) grey or (height, width, 3) colour pixels."""
    in_field = _reduce_pixels(drawing.fov_mask.view(np.uint8), factor)
    if drawing.image is None:
        return np.zeros_like(in_field)
    return cv2.copyTo(_reduce_pixels(convert_to_uint8(drawing.image.pixels), factor), in_field)


def encode_previews(drawing: Drawing, max_side: int) -> Previews:
    """Reduce the image and its layers by the smallest whole factor that makes them fit `max_side`."""
    shape = drawing.fov_mask.shape
    factor = min(math.ceil(max(shape) / max_side), *shape)
    pixels = _draw_background(drawing, factor)
    background = simplejpeg.encode_jpeg(np.atleast_3d(pixels), 85, "RGB" if pixels.ndim == 3 else "GRAY", "420")
    return Previews(background, serialize_shapes(list(_list_shapes(drawing, factor))))


def write_previews(background_path: Path, layers_path: Path, drawing: Drawing) -> None:
    previews = encode_previews(drawing, MAX_SAVED_SIDE)
    write_atomically(background_path, previews.background)
    write_atomically(layers_path, previews.layers)


def write_overlay(path: Path, drawing: Drawing) -> None:
    """Write a JPEG of the image at its own size, with its structures tinted."""
    background = Image.fromarray(_draw_background(drawing, 1))
    overlay = draw_shapes(background, list(_list_shapes(drawing, 1)), OVERLAY_LAYERS)
    overlay.paste(0, mask=Image.fromarray(~drawing.fov_mask))
    write_atomically(path, encode_image(overlay, "JPEG", quality=92, subsampling=0))
