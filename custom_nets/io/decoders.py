"""Choosing a file's decoder by its content. Each returns the stored values, upright and unscaled."""

from pathlib import Path

from PIL import Image

from custom_nets.errors import InputError
from custom_nets.io.discovery import DICOM_HEADER_SIZE, NIFTI_SUFFIXES
from custom_nets.io.rasters import decode_tiff, decode_with_pillow
from custom_nets.io.stored_pixels import MAX_PIXELS, StoredPixels, normalize_shape
from custom_nets.io.volumes import decode_nifti, decode_nrrd

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def _decode_by_content(path: Path) -> StoredPixels:
    with path.open("rb") as file:
        header = file.read(DICOM_HEADER_SIZE)
    if not header:
        raise InputError("the file is empty")
    if header.endswith(b"DICM"):  # first, since its preamble may be a TIFF header
        from custom_nets.io.dicom import decode_dicom  # pydicom is slow to import

        return decode_dicom(path)
    if header.startswith(TIFF_SIGNATURES):
        return decode_tiff(path)
    if header.startswith(b"NRRD"):
        return decode_nrrd(path)
    return decode_nifti(path) if path.name.lower().endswith(NIFTI_SUFFIXES) else decode_with_pillow(path)


def decode_file(path: Path) -> StoredPixels:
    """Decode an image file, or raise an `InputError` that names the file and the cause."""
    try:
        stored = _decode_by_content(path)
        return stored._replace(values=normalize_shape(stored.values))
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path}: the file is not an image in a known format") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: the image is over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except MemoryError as error:
        raise InputError(f"{path}: out of memory") from error
    except Exception as error:  # decoders raise many types, and each means the same to the user
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"{path}: {cause}") from error
