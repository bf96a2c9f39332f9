import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from vessel_drawing import draw_centred_bar, make_retina, measure_mask

from retina_vessels.measurement.registry import COLUMNS, measure_retina


@pytest.mark.parametrize("seed", range(30))
def test_any_small_mask_gives_finite_builtin_values(seed):
    random = np.random.default_rng(seed)
    mask = random.random(random.integers(1, 24, 2)) < random.choice([0, 0.05, 0.5, 0.9, 1])
    values = measure_mask(mask)
    assert list(values) == [column.name for column in COLUMNS]
    assert values["vessel_density"] == mask.mean()
    for value in values.values():
        assert value is None or (type(value) in (int, float) and -1e-9 <= value < math.inf)


def test_pickled_retina_gives_same_measurements():
    retina = make_retina(draw_centred_bar(300, 20, 7), spacing_um=(8, 8))
    expected = measure_retina(retina)
    assert measure_retina(pickle.loads(pickle.dumps(retina))) == expected


def test_registry_imports_no_heavy_library():
    script = "import sys, retina_vessels.measurement.registry; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "retina_vessels.measurement.features.calibre" in modules
    assert not {"numba", "scipy", "skimage", "cv2", "torch"} & set(modules)
