import re

import cv2
import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
import tifffile
from helpers import COLOUR_FORMATS, GREY_FORMATS, make_synthetic_pair, save_dicom, save_image, save_nifti
from PIL import Image, ImageOps

from custom_nets.errors import InputError
from custom_nets.io.discovery import list_images
from custom_nets.io.readers import read_image


def read_levels(path):
    pixels = read_image(path).pixels
    return pixels.astype(float) * (1 if pixels.dtype == np.uint8 else 255)


@pytest.mark.parametrize("name", COLOUR_FORMATS)
def test_colour_formats_decode_to_the_same_pixels(photograph, tmp_path, name):
    write, error = COLOUR_FORMATS[name]
    write(tmp_path / name, photograph)
    assert abs(read_levels(tmp_path / name) - photograph).mean() <= error + 1e-4


@pytest.mark.parametrize("name", GREY_FORMATS)
def test_grey_formats_decode_to_the_same_pixels(photograph, tmp_path, name):
    (write, error), grey = GREY_FORMATS[name], photograph[..., 0].copy()
    write(tmp_path / name, grey)
    assert abs(read_levels(tmp_path / name) - grey[..., None]).mean() <= error + 1e-4


def test_spacing_is_height_then_width(tmp_path):
    grey = make_synthetic_pair(0)[0]
    assert read_image(save_dicom(tmp_path / "a.dcm", grey, "MONOCHROME2", (0.02, 0.01))).spacing == (20, 10)
    assert read_image(save_nifti(tmp_path / "a.nii", grey, (0.02, 0.01))).spacing == pytest.approx((20, 10))
    assert read_image(save_nifti(tmp_path / "b.nii", grey)).spacing is None
    assert read_image(save_image(tmp_path / "a.png", grey, dpi=(300, 300))).spacing is None


def write_truncated(path):
    pixels = make_synthetic_pair(0, (300, 300))[0]
    write = {".dcm": lambda: save_dicom(path, pixels, "MONOCHROME2"), ".nii": lambda: save_nifti(path, pixels)}
    path.write_bytes(write.get(path.suffix, lambda: save_image(path, pixels))().read_bytes()[:9000])


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("empty.png", lambda path: path.touch(), "is empty"),
        ("text.png", lambda path: path.write_text("hello"), "not an image"),
        ("text.tif", lambda path: path.write_text("hello"), "not an image"),
        ("text.dcm", lambda path: path.write_text("hello"), "not an image"),
        ("cut.png", write_truncated, "truncated"),
        ("cut.jpg", write_truncated, "truncated"),
        ("cut.dcm", write_truncated, "less than expected"),
        ("cut.nii", write_truncated, "damaged"),
        ("absent.png", lambda path: None, "No such file"),
        ("volume.nii", lambda path: nibabel.save(nibabel.Nifti1Image(np.ones((9, 9, 3)), np.eye(4)), path), "3-D"),
        ("stack.tif", lambda path: tifffile.imwrite(path, np.ones((5, 9, 9), np.uint8)), "3-D"),
        ("deep_stack.tif", lambda path: tifffile.imwrite(path, np.ones((5, 9, 9))), "3-D"),
        ("volume.dcm", lambda path: save_dicom(path, np.ones((5, 9, 9), np.uint8), "MONOCHROME2"), "3-D"),
        ("huge.png", lambda path: Image.new("1", (15000, 14000)).save(path), "limit of 200 megapixels"),
        ("vast.pbm", lambda path: path.write_bytes(b"P4 90000 90000 " + bytes(99)), "limit of 200 megapixels"),
    ],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_invalid_file_error_names_the_file_and_cause(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(InputError, match=f"(?s){re.escape(name)}: .*{cause}"):
        read_image(tmp_path / name)


def test_listing_skips_system_files_and_symlink_cycles(tmp_path):
    for name in ("a.JPG", "sub/b.nii.gz", ".DS_Store", "Thumbs.db", "._a.JPG", ".hidden/c.png", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "README").write_text("notes")
    save_dicom(tmp_path / "1.2.840.7", make_synthetic_pair(0)[0], "MONOCHROME2")
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    assert list_images(tmp_path) == [tmp_path / "1.2.840.7", tmp_path / "a.JPG", tmp_path / "sub/b.nii.gz"]


@pytest.mark.parametrize("seed", range(4))
def test_corrupt_jpeg_raises_and_padded_jpeg_does_not(tmp_path, photograph, seed):
    path = save_image(tmp_path / "eye.jpg", photograph, quality=95)
    content, expected = path.read_bytes(), read_image(path).pixels
    offset, length = np.random.default_rng(seed).integers([20_000, 4096], [len(content) - 20_000, 8192])
    for filling in (b"", bytes(length)):  # sectors that were lost, or zeroed
        path.write_bytes(content[:offset] + filling + content[offset + length :])
        with pytest.raises(InputError, match=r"eye\.jpg: the file is damaged"):
            read_image(path)
    for pad_pair in (content[:-2] + bytes(length) + content[-2:], content + b"a camera's trailer"):
        path.write_bytes(pad_pair)
        assert np.array_equal(read_image(path).pixels, expected)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_tiff_orientation_is_applied_at_any_bit_depth(tmp_path, orientation, dtype):
    pixels = np.random.default_rng(0).integers(256, size=(9, 14, 3), dtype=np.uint8)
    tifffile.imwrite(
        tmp_path / "a.tif", pixels.astype(dtype), photometric="rgb", extratags=[(274, "H", 1, orientation)]
    )
    image = Image.fromarray(pixels)
    image.getexif()[274] = orientation
    np.testing.assert_allclose(read_levels(tmp_path / "a.tif"), ImageOps.exif_transpose(image), atol=1e-3)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_jpeg_pixels_equal_pillows_in_every_orientation(tmp_path, orientation, mode):
    pixels = np.random.default_rng(0).integers(0, 256, (33, 47, 3), np.uint8)
    (exif := Image.Exif())[274] = orientation
    path = save_image(tmp_path / "a.jpg", pixels, mode, exif=exif, subsampling=orientation % 3)
    expected = ImageOps.exif_transpose(Image.open(path)).convert("L" if mode == "L" else "RGB")
    np.testing.assert_array_equal(read_image(path).pixels, np.atleast_3d(expected))


def test_png_orientation_is_applied_at_16_bits(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(9, 14, 3), dtype=np.uint8)
    (exif := Image.Exif())[274] = 6
    metadata = [np.frombuffer(exif.tobytes().removeprefix(b"Exif\0\0"), np.uint8)]
    cv2.imwriteWithMetadata(tmp_path / "a.png", pixels[..., ::-1] * np.uint16(257), [cv2.IMAGE_METADATA_EXIF], metadata)
    np.testing.assert_allclose(read_levels(tmp_path / "a.png"), np.rot90(pixels, -1), atol=1e-3)


def test_dicom_laterality_and_top_level_spacing_are_read(tmp_path):
    dataset = pydicom.dcmread(save_dicom(tmp_path / "a.dcm", make_synthetic_pair(0)[0], "MONOCHROME2", (0.02, 0.01)))
    dataset.ImageLaterality = "L"
    dataset.ReferencedImageSequence = [pydicom.Dataset()]
    dataset.ReferencedImageSequence[0].PixelSpacing = [0.5, 0.5]
    dataset.save_as(tmp_path / "a.dcm")
    image = read_image(tmp_path / "a.dcm")
    assert (image.laterality, image.spacing) == ("left", (20, 10))


def test_nrrd_spacing_is_used_if_it_has_units(tmp_path):
    header = {"space dimension": 2, "space directions": np.diag([0.01, -0.02])}
    for name, units, expected in (("a", {"space units": ["mm", "mm"]}, (20, 10)), ("b", {}, None)):
        nrrd.write(str(tmp_path / f"{name}.nrrd"), make_synthetic_pair(0)[0].T, header | units)
        assert read_image(tmp_path / f"{name}.nrrd").spacing == expected


@pytest.mark.parametrize("seed", range(8))
def test_corrupt_jpeg_with_a_black_border_raises(tmp_path, photograph, seed):
    content = bytearray(save_image(tmp_path / "a.jpg", np.pad(photograph, [(300, 300), (0, 0), (0, 0)])).read_bytes())
    offset = np.random.default_rng(seed).integers(len(content) // 3, 2 * len(content) // 3)
    content[offset : offset + 2048] = bytes(2048)
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_image(tmp_path / "a.jpg")


def test_corrupt_jpeg_in_dicom_raises(tmp_path, photograph):
    content = bytearray(save_dicom(tmp_path / "a.dcm", photograph, "RGB", jpeg=True).read_bytes())
    content[50_000:54_096] = bytes(4096)
    (tmp_path / "a.dcm").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_image(tmp_path / "a.dcm")
