import pytest
from helpers import make_synthetic_pair, save_image


@pytest.fixture
def labels(tmp_path):
    for person in range(7):
        for side in "LR":
            save_image(tmp_path / f"labels/{person}_{side}.png", make_synthetic_pair(2 * person + (side == "R"))[1])
    return tmp_path / "labels"
