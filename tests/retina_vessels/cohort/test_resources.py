import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from PIL import Image

from custom_nets.errors import InputError
from retina_vessels.cohort import resources
from retina_vessels.cohort.inputs import list_records, list_sources


@pytest.mark.parametrize(
    ("requested_count", "input_count", "core_count", "free_gib", "expected"),
    [
        (None, 10, 2, 64, 0),
        (None, 1000, 2, 64, 2),
        (None, 1000, 16, 64, 16),
        (None, 1000, 16, 6, 4),
        (None, 1000, 16, 1, 1),
        (0, 1000, 16, 64, 0),
        (4, 3, 2, 64, 3),
    ],
)
def test_worker_count(monkeypatch, requested_count, input_count, core_count, free_gib, expected):
    monkeypatch.setattr(resources, "get_thread_count", lambda: core_count)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=free_gib * 2**30))
    assert resources.choose_worker_count(requested_count, input_count) == expected


@pytest.mark.parametrize("requested_count", [-1, 1.5, True, "many"])
def test_invalid_worker_count_is_rejected(requested_count):
    with pytest.raises(InputError, match="workers must be an integer"):
        resources.choose_worker_count(requested_count, 10)


def test_pixels_are_counted_for_files_and_arrays(tmp_path):
    Image.new("RGB", (30, 20)).save(tmp_path / "a.png")
    (tmp_path / "b.png").write_bytes(b"damaged")
    records = list_records(list_sources([tmp_path / "a.png", tmp_path / "b.png", np.zeros((5, 7, 3))]))
    assert [resources.count_pixels(record) for record in records] == [600, 0, 35]


def test_budget_is_never_exceeded_and_an_oversized_input_runs_alone():
    budget = resources.PixelBudget(10)
    active_counts, snapshots, lock = [], [], threading.Lock()

    def process(pixel_count):
        with budget.reserve(pixel_count):
            with lock:
                active_counts.append(pixel_count)
                snapshots.append(list(active_counts))
            time.sleep(0.002)
            with lock:
                active_counts.remove(pixel_count)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(process, np.random.default_rng(0).choice([2, 3, 5, 50], 100).tolist()))
    assert all(sum(snapshot) <= 10 or snapshot == [50] for snapshot in snapshots)
    assert [50] in snapshots
    assert max(map(len, snapshots)) > 1
