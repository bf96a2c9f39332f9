"""A `Result` in a notebook, and the layers that it shares with the report."""

import io

import numpy as np
import pytest
from helpers import compute_dice, make_synthetic_pair
from matplotlib.figure import Figure
from PIL import Image
from vessel_drawing import ARTERY_WIDTHS, DISC, EYE_SIZE, VEIN_WIDTHS, draw_bar, draw_radial_vessels, get_direction

from custom_nets.imaging.disc import rasterize_ellipse
from retina_vessels import InputError, measure, segment
from retina_vessels.results.layers import parse_shapes


def measure_drawn_eye(out=None):
    """Six arteries and six veins, and a seventh, thinnest artery at 15°."""
    arteries = draw_radial_vessels(ARTERY_WIDTHS, 0) | draw_bar(DISC.centre + 140 * get_direction(15), 200, 15, 3, 900)
    veins = draw_radial_vessels(VEIN_WIDTHS, 30)
    return measure(arteries | veins, out, arteries=arteries, veins=veins, discs=rasterize_ellipse(DISC, veins.shape))


def test_equivalents_layer_marks_the_six_widest_vessels_with_their_calibres(tmp_path):
    result = measure_drawn_eye(tmp_path)
    shapes = parse_shapes((tmp_path / result["preview_layers"]).read_bytes())
    marks = [shape for shape in shapes if shape["layer"] == "equivalents"]
    for shape, widths, first_degrees in zip(marks, (ARTERY_WIDTHS, VEIN_WIDTHS), (0, 30), strict=True):
        sections = (np.array(shape["lines"]) - DISC.centre) @ (1, 1j)
        vessel_indices = (np.angle(sections.mean(1), deg=True) - first_degrees) / 60
        assert vessel_indices == pytest.approx(vessel_indices.round(), abs=0.02)
        expected_widths = np.take(widths, vessel_indices.round().astype(int))
        assert abs(sections[:, 0] - sections[:, 1]) == pytest.approx(expected_widths, abs=1.1)
        assert abs(sections[:, 0]) == pytest.approx(abs(sections[:, 1]), abs=1.5)  # across the vessel
        assert ((abs(sections) > 160) & (abs(sections) < 240)).all()
        labelled_widths = [float(text.removesuffix(" px")) for *_, text in shape["labels"]]
        assert labelled_widths == pytest.approx(sorted(widths), abs=1.1)


@pytest.mark.parametrize("is_saved", [False, True])
def test_plot_draws_the_chosen_layers(tmp_path, is_saved):
    result = measure_drawn_eye(tmp_path if is_saved else None)

    def get_pixels(layers):
        (image,) = result.plot(layers, Figure().subplots()).images
        assert list(image.get_extent()) == [0, EYE_SIZE, EYE_SIZE, 0]
        return image.get_array().astype(int)

    pixels = get_pixels("arteries_veins")
    assert np.array_equal(pixels[..., 2] > pixels[..., 0], draw_radial_vessels(VEIN_WIDTHS, 30))
    radii = np.hypot(*(np.argwhere(get_pixels(["zones"]).any(2)) - 450).T)
    assert set((radii / 10).round()) == {16, 24, 40}
    with pytest.raises(InputError, match=r"layers must be among vessels.*\['veins'\]"):
        get_pixels("veins")


def test_overlays_without_out_give_a_notebook_picture():
    image = make_synthetic_pair(0, (120, 100))[0]
    result = segment(image, overlays=True)
    pixels = np.array(Image.open(io.BytesIO(result._repr_jpeg_()))).astype(int)
    assert pixels.shape[:2] == image.shape
    assert result.mask.any()
    assert compute_dice(pixels[..., 2] - pixels[..., 0] > 60, result.mask) > 0.9


def test_failed_result_displays_its_message(tmp_path):
    (tmp_path / "a.png").touch()
    result = measure(tmp_path / "a.png")
    assert (result._repr_jpeg_(), "the file is empty" in repr(result)) == (None, True)
    with pytest.raises(InputError, match=r"nothing to plot: .*the file is empty"):
        result.plot()
