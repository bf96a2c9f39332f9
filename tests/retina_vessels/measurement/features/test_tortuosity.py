import numpy as np
import pytest
from vessel_drawing import draw_centred_bar, draw_path, make_sine, measure_mask


def compute_true_curvature(points):
    steps = np.diff(points, axis=0)
    return abs(np.diff(np.unwrap(np.arctan2(steps[:, 1], steps[:, 0])))).sum() / np.hypot(*steps.T).sum()


@pytest.mark.parametrize("width", [4, 10, 16])
@pytest.mark.parametrize(("wavelength_calibres", "relative_amplitude"), [(8, 0.05), (8, 0.1), (8, 0.2), (20, 0.1)])
@pytest.mark.parametrize("degrees", [0, 17, 45])
def test_sine_curvature_is_right_at_every_width(width, wavelength_calibres, relative_amplitude, degrees):
    wavelength = wavelength_calibres * width
    points, shape = make_sine(wavelength, relative_amplitude * wavelength, 3, degrees)
    curvature = measure_mask(draw_path(points, width, shape))["tortuosity_curvature_per_px"]
    assert curvature == pytest.approx(compute_true_curvature(points), rel=0.1)


@pytest.mark.parametrize("width", [4, 7, 12])
@pytest.mark.parametrize("degrees", [0.5, 1.5, 3, 44])
def test_staircase_of_straight_vessel_is_not_tortuous(width, degrees):
    values = measure_mask(draw_centred_bar(300, degrees, width))
    assert values["tortuosity_curvature_per_px"] < 0.004
    assert values["tortuosity_density_per_px"] < 2e-5
    assert values["tortuosity_major"] == pytest.approx(1, abs=2e-3)


def make_half_circles(count):
    angles = np.linspace(0, np.pi, 2000)
    halves = [
        np.column_stack([200 * index - 100 * np.cos(angles), 100 * (-1) ** index * np.sin(angles)])
        for index in range(count)
    ]
    return np.concatenate(halves) + 130, (260, 460)


@pytest.mark.parametrize(
    ("curve", "arc_chord_ratio", "curvature", "density"),
    [
        (make_half_circles(1), 1.57080, 0.01, 0),
        (make_half_circles(2), 1.57080, 0.01, 9.0845e-4),
        (make_sine(100, 10, 4), 1.09238, 0.020542, 1.48e-3),
    ],
)
@pytest.mark.parametrize("width", [4, 9])
def test_tortuosity_of_known_curves(curve, arc_chord_ratio, curvature, density, width):
    points, shape = curve
    values = measure_mask(draw_path(points, width, shape))
    assert values["tortuosity_arc_chord"] == pytest.approx(arc_chord_ratio, rel=0.03)
    assert values["tortuosity_curvature_per_px"] == pytest.approx(curvature, rel=0.05)
    assert values["tortuosity_density_per_px"] == pytest.approx(density, rel=0.06)


def test_major_tortuosity_of_circle():
    y, x = np.indices((1000, 1000))
    values = measure_mask(abs(np.hypot(x - 500, y - 500) - 100) < 3)
    assert values["tortuosity_major"] == pytest.approx(0.5 / np.sin(0.5), abs=0.003)  # a window of one radian
