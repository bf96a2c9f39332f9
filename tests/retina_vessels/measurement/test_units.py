import pytest
from vessel_drawing import SIZE, draw_bar, measure_mask


def test_metric_units_and_calibre_classes():
    values = measure_mask(draw_bar((50, 100), 300, 0, 6) | draw_bar((50, 300), 300, 0, 12), spacing_um=(10, 10))
    assert values["length_mm"] == pytest.approx(6, rel=0.01)
    assert values["calibre_mean_um"] == pytest.approx(90, rel=0.01)
    assert values["field_area_mm2"] == pytest.approx(16)
    assert values["pixel_size_um"] == 10
    assert values["length_density_per_mm"] == pytest.approx(6 / 16, rel=0.01)
    assert values["length_scale_free"] == pytest.approx(600 / 400, rel=0.01)
    assert values["density_calibre_50_to_100um"] == pytest.approx(1800 / SIZE**2, rel=0.01)
    assert values["density_calibre_8_to_16px"] == pytest.approx(3600 / SIZE**2, rel=0.01)
    assert values["density_calibre_under_4px"] == 0


def test_pixels_that_are_not_square():
    values = measure_mask(draw_bar((50, 100), 300, 0, 6), spacing_um=(20, 10))
    assert (values["length_mm"], values["calibre_mean_um"]) == pytest.approx((3, 120), rel=0.01)


def test_metric_units_are_empty_without_scale():
    values = measure_mask(draw_bar((50, 100), 300, 0, 6), ring_diameters_mm=(1, 2, 3))
    assert {value for name, value in values.items() if name.endswith(("um", "mm", "mm2", "ring1"))} == {None}
