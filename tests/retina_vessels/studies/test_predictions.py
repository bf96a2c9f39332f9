from custom_nets.types import Point
from retina_vessels.studies.predictions import PredictionFiles, list_predictions


def test_results_table_with_decimal_commas_gives_the_fovea(tmp_path):
    (path := tmp_path / "RESULTS.CSV").write_text("file;mask;fovea_x_px;fovea_y_px\na.jpg;m/a.png;1854,5;11,25\n;;;\n")
    assert list_predictions(path) == {"a.jpg": PredictionFiles(tmp_path / "m/a.png", fovea=Point(1854.5, 11.25))}
