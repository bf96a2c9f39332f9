import numpy as np
import pytest
from helpers import save_image
from PIL import Image

from retina_vessels.studies.fuse import fuse


def test_fuse_averages_three_observers(tmp_path):
    for observer, votes in enumerate([[1, 1, 1, 0], [1, 1, 0, 0], [1, 0, 0, 0]]):
        save_image(tmp_path / f"{observer}/a.png", np.array([votes], bool))
    row = fuse([tmp_path / name for name in "012"], tmp_path / "out")["a.png"]
    assert np.array(Image.open(tmp_path / "out/a.png")).tolist() == [[255, 170, 85, 0]]
    assert (row["dice"], row["fleiss_kappa"]) == pytest.approx(((4 / 5 + 2 / 4 + 2 / 3) / 3, 1 / 3))
