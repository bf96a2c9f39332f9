"""Decoding TIFF and the formats that Pillow reads."""

import gzip
import io
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from custom_nets.errors import InputError
from custom_nets.io.jpeg import check_jpeg, decode_valid_jpeg
from custom_nets.io.stored_pixels import MAX_PIXELS, StoredPixels, check_extent

MAX_HEADER_BYTES = 2**16
MAX_BYTES_PER_PIXEL = 20  # of an ASCII PPM with 16 bits
ORIENTATION_FLIPS = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}  # axes, after any transposition

# Pillow warns above its limit and raises at twice it; `MAX_PIXELS` must apply first.
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or MAX_PIXELS, MAX_PIXELS)


def _open_with_pillow(path: Path) -> ImageFile.ImageFile:
    if path.suffix.lower() != ".gz":
        return Image.open(path)
    # Given a `GzipFile`, Pillow would read the pixels through the descriptor of the compressed file.
    with gzip.open(path) as file:
        header = Image.open(io.BytesIO(file.read(MAX_HEADER_BYTES)))
        check_extent(header.height, header.width, 1)
        file.seek(0)
        return Image.open(io.BytesIO(file.read(MAX_HEADER_BYTES + MAX_BYTES_PER_PIXEL * header.height * header.width)))


def read_pixel_count(path: Path) -> int:
    """The pixel count in the file's header, or 0 if Pillow cannot read that."""
    try:
        with Image.open(path) as image:
            return image.width * image.height
    except Exception:  # the decoder reports the cause, or reads a format that Pillow lacks
        return 0


def _decode_deep_colour(image: ImageFile.ImageFile, path: Path) -> np.ndarray | None:
    """Decode colour that may have over 8 bits, of which Pillow keeps only the top 8. None for any other image."""
    if not image.mode.startswith("RGB"):
        return None
    if image.format == "JPEG2000":
        return imagecodecs.jpeg2k_decode(path.read_bytes())
    is_deep_png = image.format == "PNG" and ";16" in str(image.tile[0].args)
    is_deep_ppm = image.format == "PPM" and image.tile[0].codec_name == "ppm" and path.suffix.lower() != ".gz"
    if not (is_deep_png or is_deep_ppm):
        return None
    if is_deep_png:
        image.load()  # raises for a damaged file
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise InputError("the file is truncated or damaged")
    return pixels


def decode_with_pillow(path: Path) -> StoredPixels:
    with _open_with_pillow(path) as image:
        # A camera's JPEG or TIFF may contain previews as further frames.
        frame_count = 1 if image.format in ("MPO", "TIFF") else getattr(image, "n_frames", 1)
        check_extent(image.height, image.width, frame_count)
        if image.format in ("JPEG", "MPO"):
            content = path.read_bytes()
            if (pixels := decode_valid_jpeg(content, image.mode)) is not None:
                return StoredPixels(_apply_orientation(pixels, image.getexif().get(ExifTags.Base.Orientation, 1)))
            check_jpeg(content)
        if (pixels := _decode_deep_colour(image, path)) is not None:
            return StoredPixels(pixels)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode in ("L", "RGB", "F") or image.mode.startswith("I"):
            return StoredPixels(np.array(image))
        return StoredPixels(np.array(image.convert("L" if image.mode in ("1", "LA") else "RGB")))


def _apply_orientation(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply a TIFF or Exif `Orientation`, of which 5 to 8 transpose."""
    if orientation in range(5, 9):
        pixels = pixels.swapaxes(0, 1)
    return np.flip(pixels, ORIENTATION_FLIPS.get(orientation, ()))


def decode_tiff(path: Path) -> StoredPixels:
    """Decode the largest image of a TIFF. Pillow handles its palettes, but misreads many with more than 8 bits."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        series = max(file.series, key=lambda candidate: candidate.size)  # the first may be a thumbnail
        page = series.keyframe
        is_composite = series.axes == "CYX" and series.shape[0] == 3  # ImageJ stores red, green and blue as pages
        check_extent(page.imagelength, page.imagewidth, 1 if is_composite else series.size // page.size)
        if page.bitspersample <= 8 and page.index == 0 and not is_composite:
            return decode_with_pillow(path)
        pixels = series.asarray()
        if series.axes[0] in "SC":
            pixels = np.moveaxis(pixels, 0, -1)
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            pixels = pixels.max() - pixels
        elif page.photometric == tifffile.PHOTOMETRIC.PALETTE and not is_composite:
            pixels = np.asarray(page.colormap).T[pixels]
        elif page.photometric == tifffile.PHOTOMETRIC.SEPARATED:  # CMYK
            transmission = 1 - pixels / np.float32(2**page.bitspersample - 1)
            pixels = transmission[..., :3] * transmission[..., 3:4]
        return StoredPixels(_apply_orientation(pixels, page.tags.valueof("Orientation", 1)))
