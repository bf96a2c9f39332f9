"""Files as users bring them, and small tools that several test modules share."""

import csv
import gzip
import io
import json
import tarfile
import time
from functools import partial

import cv2
import imagecodecs
import nibabel
import nrrd
import numpy as np
import pydicom
import tifffile
from PIL import Image, ImageDraw


def compute_dice(mask, target):
    return 2 * (mask & target).sum() / (mask.sum() + target.sum())


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_image(path, pixels, mode=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(pixels)
    (image.convert(mode) if mode else image).save(path, **options)
    return path


def save_dicom(path, pixels, interpretation, spacing_mm=None, jpeg=False):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.OphthalmicPhotography8BitImageStorage
    dataset.PatientName, dataset.PatientID = "Secret^Patient", "SECRET123"
    dataset.set_pixel_data(pixels, interpretation, 8 * pixels.itemsize)
    if spacing_mm:
        dataset.PixelSpacing = list(spacing_mm)
    if jpeg:
        encoded = io.BytesIO()
        Image.fromarray(pixels).save(encoded, "JPEG", quality=98, subsampling=1)
        dataset.PixelData = pydicom.encaps.encapsulate([encoded.getvalue()])
        dataset["PixelData"].is_undefined_length = True
        dataset.PhotometricInterpretation = "YBR_FULL_422"
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.JPEGBaseline8Bit
    dataset.save_as(path, enforce_file_format=True)
    return path


def _save_compressed_dicom(syntax, encode, bits):
    def save(path, pixels):
        values = pixels if bits == 8 else _scale_to_bits(pixels, bits)
        dataset = pydicom.dcmread(save_dicom(path, values, "RGB" if pixels.ndim == 3 else "MONOCHROME2"))
        dataset.PixelData = pydicom.encaps.encapsulate([bytes(encode(values))])
        dataset["PixelData"].is_undefined_length = True
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(path)

    return save


def _save_dicom_with_one_sample(path, pixels):
    dataset = pydicom.dcmread(save_dicom(path, pixels, "RGB"))
    dataset.SamplesPerPixel = 1
    dataset.save_as(path)


def _save_tiff_after_thumbnail(path, pixels):
    with tifffile.TiffWriter(path) as file:
        file.write(pixels[::8, ::8], subfiletype=1, metadata=None)
        file.write(pixels, metadata=None)


def _save_deep_cmyk(path, pixels):
    tifffile.imwrite(
        path, _scale_to_bits(np.array(Image.fromarray(pixels).convert("CMYK")), 16), photometric="separated"
    )


def save_nifti(path, pixels, spacing_mm=(1, 1)):
    volume = nibabel.Nifti1Image(pixels.T, np.diag([spacing_mm[1], spacing_mm[0], 1, 1]))
    volume.header.set_xyzt_units("mm")
    nibabel.save(volume, path)
    return path


def _save_rotated_with_exif(path, pixels):
    exif = Image.Exif()
    exif[274] = 6
    save_image(path, np.rot90(pixels).copy(), exif=exif, quality=98, subsampling=0)


def _save_gzipped(path, pixels):
    path.write_bytes(gzip.compress(save_image(path.with_suffix(""), pixels).read_bytes()))
    path.with_suffix("").unlink()


def _scale_to_bits(pixels, bits):
    return np.rint(pixels * ((2**bits - 1) / 255)).astype(np.uint16)


# Each way to save an image: the writer, and the mean error in 8-bit levels that the format itself makes.
COLOUR_FORMATS = {
    "plain.PNG": (save_image, 0),
    "plain.JPG": (lambda path, pixels: save_image(path, pixels, quality=98), 1),
    "lzw.tif": (lambda path, pixels: save_image(path, pixels, compression="tiff_lzw"), 0),
    "packbits.TIFF": (lambda path, pixels: save_image(path, pixels, compression="packbits"), 0),
    "plain.bmp": (save_image, 0),
    "plain.gif": (save_image, 3),
    "plain.ppm": (save_image, 0),
    "zipped.ppm.gz": (_save_gzipped, 0),
    "plain.webp": (lambda path, pixels: save_image(path, pixels, lossless=True), 0),
    "alpha.png": (lambda path, pixels: save_image(path, pixels, "RGBA"), 0),
    "palette.png": (lambda path, pixels: Image.fromarray(pixels).quantize().save(path), 3),
    "cmyk.jpg": (lambda path, pixels: save_image(path, pixels, "CMYK", quality=98), 1),
    "16bit.png": (lambda path, pixels: cv2.imwrite(path, _scale_to_bits(pixels, 16)[..., ::-1]), 0),
    "12bit.png": (lambda path, pixels: cv2.imwrite(path, _scale_to_bits(pixels, 12)[..., ::-1]), 0.1),
    "10bit.tif": (lambda path, pixels: tifffile.imwrite(path, _scale_to_bits(pixels, 10)), 0.1),
    "16bit_planar.tif": (
        lambda path, pixels: tifffile.imwrite(path, _scale_to_bits(pixels, 16).transpose(2, 0, 1), photometric="rgb"),
        0,
    ),
    "float.tif": (lambda path, pixels: tifffile.imwrite(path, pixels.astype("f4") / 255, photometric="rgb"), 0),
    "rotated.jpg": (_save_rotated_with_exif, 1),
    "rgb.nrrd": (
        lambda path, pixels: nrrd.write(str(path), pixels.T[..., None], {"kinds": ["vector", *["domain"] * 3]}),
        0,
    ),
    "jpeg_named.tif": (lambda path, pixels: save_image(path, pixels, format="JPEG", quality=98), 1),
    "thumbnail.tif": (_save_tiff_after_thumbnail, 0),
    "imagej.tif": (
        lambda path, pixels: tifffile.imwrite(path, pixels.transpose(2, 0, 1), imagej=True, metadata={"axes": "CYX"}),
        0,
    ),
    "cmyk_16bit.tif": (_save_deep_cmyk, 0),
    "overshoot.tif": (lambda path, pixels: tifffile.imwrite(path, pixels / np.float32(250), photometric="rgb"), 0),
    "12bit.ppm": (lambda path, pixels: cv2.imwrite(path, _scale_to_bits(pixels, 12)[..., ::-1]), 0.1),
    "12bit.jp2": (lambda path, pixels: path.write_bytes(imagecodecs.jpeg2k_encode(_scale_to_bits(pixels, 12))), 0.1),
    "one_sample.dcm": (_save_dicom_with_one_sample, 0),
    "jpeg_ls.dcm": (_save_compressed_dicom(pydicom.uid.JPEGLSLossless, imagecodecs.jpegls_encode, 8), 0),
    "jpeg2000.dcm": (_save_compressed_dicom(pydicom.uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode, 16), 0),
    "lossless.dcm": (
        _save_compressed_dicom(pydicom.uid.JPEGLosslessSV1, partial(imagecodecs.jpeg8_encode, lossless=True), 8),
        0,
    ),
    "rgb.dcm": (lambda path, pixels: save_dicom(path, pixels, "RGB"), 0),
    "ybr_jpeg.dcm": (lambda path, pixels: save_dicom(path, pixels, "RGB", jpeg=True), 1),
}
GREY_FORMATS = {
    "as_rgb.png": (lambda path, pixels: save_image(path, pixels, "RGB"), 0),
    "alpha.png": (lambda path, pixels: save_image(path, pixels, "LA"), 0),
    "plain.gif": (save_image, 0),
    "16bit.png": (lambda path, pixels: save_image(path, _scale_to_bits(pixels, 16)), 0),
    "12bit.tif": (lambda path, pixels: save_image(path, _scale_to_bits(pixels, 12)), 0.1),
    "float.tif": (lambda path, pixels: save_image(path, pixels.astype("f4") / 255), 0),
    "float_255.tif": (lambda path, pixels: save_image(path, pixels.astype("f4")), 0),
    "double.tif": (lambda path, pixels: tifffile.imwrite(path, pixels / 255), 0),
    "white_is_zero.tif": (
        lambda path, pixels: tifffile.imwrite(path, ~_scale_to_bits(pixels, 16), photometric="miniswhite"),
        0,
    ),
    "monochrome1.dcm": (lambda path, pixels: save_dicom(path, 255 - pixels, "MONOCHROME1"), 0),
    "12bit_jpeg.dcm": (
        _save_compressed_dicom(
            pydicom.uid.JPEGExtended12Bit, partial(imagecodecs.jpeg8_encode, level=100, bitspersample=12), 12
        ),
        0.1,
    ),
    "IM0001": (lambda path, pixels: save_dicom(path, pixels, "MONOCHROME2"), 0),
    "12bit.dcm": (lambda path, pixels: save_dicom(path, _scale_to_bits(pixels, 12), "MONOCHROME2"), 0.1),
    "slice.nrrd": (lambda path, pixels: nrrd.write(str(path), pixels.T[..., None].astype("i2")), 0),
    "plain.nii.gz": (save_nifti, 0),
}


def make_synthetic_pair(seed, size=(72, 64)):
    """A grey image of bright lines in noise, and their mask."""
    generator, label = np.random.default_rng(seed), Image.new("L", size)
    for _ in range(4):
        ImageDraw.Draw(label).line(generator.uniform(0, size, (2, 2)).ravel().tolist(), 255, 3)
    mask = np.array(label)
    return (mask * 0.6 + generator.uniform(20, 80, mask.shape)).astype(np.uint8), mask


def _make_photograph_pair(seed):
    grey, mask = make_synthetic_pair(seed)
    return np.dstack([255 - grey, 220 - grey.clip(0, 220), np.full_like(grey, 40)]), mask


def make_drive(root, test_labels=True):
    for number in (1, 2, 21, 22, 39):
        part, (image, mask) = "test" if number < 21 else "training", _make_photograph_pair(number)
        save_image(root / part / f"images/{number:02}_{part}.tif", image, compression="tiff_lzw")
        save_image(root / part / f"mask/{number:02}_{part}_mask.gif", np.full_like(mask, 255))
        if part == "training" or test_labels:
            save_image(root / part / f"1st_manual/{number:02}_manual1.gif", mask)
            save_image(root / part / f"2nd_manual/{number:02}_manual2.gif", mask.clip(3, 253))
    return root


STARE_NUMBERS = (1, 2, 3, 4, 5, 44, 77, 81, 82, 139, 162, 163, 235, 236, 239, 240, 255, 291, 319, 324)


def make_stare(root):
    root.mkdir(parents=True, exist_ok=True)
    for archive, kind in (("stare-images.tar", ""), ("labels-ah.tar", ".ah"), ("labels-vk.tar", ".vk")):
        with tarfile.open(root / archive, "w") as tar:
            for number in STARE_NUMBERS:
                _save_gzipped(path := root / f"im{number:04}{kind}.ppm.gz", _make_photograph_pair(number)[bool(kind)])
                tar.add(path, path.name)
                path.unlink()
    return root


def make_woives(root):
    """Five people with two eyes each, soft labels, and five folds."""
    top, eyes = root / "WOIVES_v1.0", [[f"{person:03}_{side}" for side in "LR"] for person in range(5)]
    for seed, name in enumerate(name for pair in eyes for name in pair):
        image, mask = make_synthetic_pair(seed)
        save_image(top / f"Image/OCTA/OCTA_superficial retina/{name}.png", image)
        save_image(top / f"Image/OCTA/OCTA_deep retina/{name}.png", image // 2)
        save_image(top / f"Label/mask_{name}.png", cv2.blur(mask, (3, 3)) // 51 * 51)
    folds = {
        f"fold{k}": {"test": eyes[k], "val": eyes[k - 1], "train": [*eyes[k - 2], *eyes[k - 3], *eyes[k - 4]]}
        for k in range(5)
    }
    (top / "splits").mkdir()
    (top / "splits/fold_split.json").write_text(json.dumps({"folds": folds}))
    return root


def make_rossa(root):
    for directory, numbers in (("train_manual", range(3, 11)), ("val", (101, 102)), ("test", (201, 202))):
        for number in numbers:
            for kind, pixels in zip(("image", "label"), make_synthetic_pair(number), strict=True):
                save_image(root / directory / kind / f"{number}.png", pixels)
    return root


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} s"
        time.sleep(0.01)
