"""Decoding DICOM images. No attribute but the spacing and the laterality is read."""

from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from pydicom import Dataset, encaps, uid

from custom_nets.enums import parse_laterality
from custom_nets.errors import InputError
from custom_nets.io.jpeg import check_jpeg
from custom_nets.io.stored_pixels import StoredPixels, check_extent
from custom_nets.types import PixelSpacing


def _decode_frame(dataset: Dataset, frame: bytes) -> np.ndarray:
    """Decode JPEG, JPEG-LS or JPEG 2000 at any bit depth, for which pydicom would need further plug-ins."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.JPEG2000TransferSyntaxes:
        pixels = imagecodecs.jpeg2k_decode(frame)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(frame)
    elif dataset.PhotometricInterpretation == "RGB":
        return imagecodecs.jpeg8_decode(frame, colorspace="RGB", outcolorspace="RGB")
    else:
        return imagecodecs.jpeg8_decode(frame)  # converts YCbCr to RGB
    if dataset.PhotometricInterpretation == "YBR_FULL":
        return pydicom.pixels.convert_color_space(pixels, "YBR_FULL", "RGB")
    return pixels


def _decode_pixels(dataset: Dataset) -> np.ndarray:
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes):
        if dataset.PhotometricInterpretation == "RGB":
            dataset.SamplesPerPixel = 3  # some converters write 1
        return dataset.pixel_array
    frame = encaps.get_frame(dataset.PixelData, 0, number_of_frames=1)
    if syntax != uid.JPEGBaseline8Bit:
        return _decode_frame(dataset, frame)
    check_jpeg(frame)
    return dataset.pixel_array  # pydicom resolves the colour spaces that converters mislabel


def _get_spacing(dataset: Dataset) -> PixelSpacing | None:
    """The top-level `PixelSpacing`, or else one in a functional group or another sequence."""
    nested = (element.value for element in dataset.iterall() if element.keyword == "PixelSpacing")
    spacing_mm = dataset.get("PixelSpacing") or next(nested, None)
    return PixelSpacing(1000 * float(spacing_mm[0]), 1000 * float(spacing_mm[1])) if spacing_mm else None


def decode_dicom(path: Path) -> StoredPixels:
    dataset = pydicom.dcmread(path)
    if "PixelData" not in dataset:
        raise InputError("the DICOM file contains no image")
    check_extent(dataset.Rows, dataset.Columns, int(dataset.get("NumberOfFrames") or 1))
    pixels = _decode_pixels(dataset)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        pixels = pydicom.pixels.apply_color_lut(pixels, dataset)
    elif dataset.PhotometricInterpretation == "MONOCHROME1":
        pixels = pixels.max() - pixels
    laterality = parse_laterality(str(dataset.get("ImageLaterality") or dataset.get("Laterality")))
    return StoredPixels(pixels, _get_spacing(dataset), laterality)
