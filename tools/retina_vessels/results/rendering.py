"""Drawing an image's layers over it, for overlays and notebooks. The report's viewer draws the same shapes."""

import base64
import io
from collections.abc import Collection, Sequence

from PIL import Image, ImageDraw

from custom_nets.errors import InputError
from retina_vessels.results.layers import LAYER_TITLES, MASK_OPACITY, Previews, Shape, parse_shapes

PIXELS_PER_LINE_WIDTH = 700
PIXELS_PER_FONT_SIZE = 70


def encode_image(image: Image.Image, file_format: str, **options: object) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, file_format, **options)
    return buffer.getvalue()


def draw_shapes(background: Image.Image, shapes: Sequence[Shape], layers: Collection[str]) -> Image.Image:
    """Return an RGB copy of `background` with those of `shapes` that belong to `layers`."""
    if unknown := set(layers) - LAYER_TITLES.keys():
        raise InputError(f"layers must be among {', '.join(LAYER_TITLES)}, got {sorted(unknown)}")
    shapes = [shape for shape in shapes if shape["layer"] in layers]
    background = background.convert("RGB")
    tinted = background.copy()
    for shape in shapes:
        if "mask" in shape:
            mask = Image.open(io.BytesIO(base64.b64decode(shape["mask"]))).convert("RGBA")
            tinted.paste(mask, mask=mask)
    image = Image.blend(background, tinted, MASK_OPACITY)

    canvas = ImageDraw.Draw(image)
    line_width = max(1, round(max(image.size) / PIXELS_PER_LINE_WIDTH))
    font_size = max(8, max(image.size) // PIXELS_PER_FONT_SIZE)
    for shape in shapes:
        colour = tuple(shape["colour"])
        for line in shape.get("lines", ()):
            canvas.line([(x, y) for x, y in line], colour, line_width)
        for x, y, text in shape.get("labels", ()):
            text = text.replace("µ", "u")  # Pillow's built-in font has no µ
            canvas.text((x, y), text, colour, font_size=font_size, stroke_width=line_width, stroke_fill="black")
    return image


def draw_previews(previews: Previews, layers: Collection[str]) -> Image.Image:
    return draw_shapes(Image.open(io.BytesIO(previews.background)), parse_shapes(previews.layers), layers)
