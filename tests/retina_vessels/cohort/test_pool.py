import os
import signal
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import psutil
import pytest
import torch
from helpers import wait_until
from PIL import Image

import retina_vessels
from retina_vessels.cohort import measure_job
from retina_vessels.inference import pipeline
from retina_vessels.inference.registry import find_bundle


def write_masks(directory, count):
    """Mask `index` has a vessel of `index + 1` of its 64 rows."""
    directory.mkdir()
    for index in range(count):
        mask = np.zeros((64, 64), np.uint8)
        mask[20 : 21 + index % 8] = 255
        Image.fromarray(mask).save(directory / f"{index:04}.png")
    return directory


def list_workers(parent_id=None):
    return [child for child in psutil.Process(parent_id).children() if "serve_parent" in " ".join(child.cmdline())]


def test_workers_write_the_same_table_as_threads_and_then_end(tmp_path, run_cli):
    masks = write_masks(tmp_path / "masks", 5)
    (masks / "damaged.png").write_bytes(b"not an image")
    results = retina_vessels.measure(masks, tmp_path / "workers", workers=2)
    assert not list_workers()
    assert [result.row["vessel_density"] for result in results[:5]] == [rows / 64 for rows in range(1, 6)]
    assert run_cli("measure masks --out threads --workers 0")[0] == 1
    assert (tmp_path / "workers/results.csv").read_bytes() == (tmp_path / "threads/results.csv").read_bytes()


@dataclass(frozen=True)
class CrashingJob(measure_job.MeasureJob):
    def __call__(self, record, corrections):
        if record.name == "0001.png":
            os.kill(os.getpid(), signal.SIGKILL)
        return super().__call__(record, corrections)


def test_crashed_worker_fails_one_image_which_the_next_run_repeats(tmp_path, monkeypatch):
    masks = write_masks(tmp_path / "masks", 3)
    with monkeypatch.context() as patch:
        patch.setattr(measure_job, "MeasureJob", CrashingJob)
        results = retina_vessels.measure(masks, tmp_path / "out", workers=1)
    assert [result.status == "failed" for result in results] == [False, True, False]
    assert "its process ended with status -9" in results[1].message
    assert retina_vessels.measure(masks, tmp_path / "out")[1].row["vessel_density"] == 2 / 64


def test_interrupt_ends_the_workers_and_keeps_finished_images(tmp_path):
    """The script has no `__main__` guard, as released programs need none."""
    masks = write_masks(tmp_path / "masks", 1000)
    (script := tmp_path / "script.py").write_text(
        "import signal, retina_vessels\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # a background job inherits an ignored SIGINT
        f"retina_vessels.measure({str(masks)!r}, 'out')"
    )
    with subprocess.Popen([sys.executable, script], cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: len(list(tmp_path.glob("out/previews/*.jpg"))) > 10)
        workers = list_workers(process.pid)
        process.send_signal(signal.SIGINT)
    assert workers
    assert not any(worker.is_running() for worker in workers)
    table = retina_vessels.read_results(tmp_path / "out")
    assert 5 < len(table) < 1000
    assert "failed" not in set(table["status"])


def test_worker_sends_its_forward_passes_to_the_process_that_owns_the_device(photograph, monkeypatch):
    """The meta device stands for a GPU. It computes nothing, so only this process's substitute can give logits."""
    expected = retina_vessels.segment(photograph, device="cpu")
    names = ("vfgsnet_fundus", "vfgsnet_anatomy")
    cpu_pipelines = {name: pipeline.load_pipeline(find_bundle(name), torch.device("cpu")) for name in names}

    def predict_on_cpu(self, tensors):
        return torch.stack([cpu_pipelines[self.bundle.name].predict(tensors[0])] * len(tensors))

    original = pipeline.Pipeline._predict_batch
    monkeypatch.setattr(
        pipeline.Pipeline,
        "_predict_batch",
        lambda self, tensors: (original if self.device.type == "cpu" else predict_on_cpu)(self, tensors),
    )
    result = retina_vessels.segment(photograph, device="meta", workers=1)
    assert result.status == "ok"
    assert (result.mask != expected.mask).mean() < 1e-5
    assert result.row["crae_px"] == pytest.approx(expected.row["crae_px"], rel=1e-3)
