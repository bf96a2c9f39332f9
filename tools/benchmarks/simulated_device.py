"""What limits a cohort once the networks are fast: `python -m benchmarks.simulated_device PHOTOGRAPH`

The device is simulated: it waits as long as a GPU would, and returns the logits that the CPU gave for this photograph.
Everything else runs as it would with a GPU.
"""

import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import psutil
import torch
from torch import Tensor

from retina_vessels import segment
from retina_vessels.inference.pipeline import Pipeline

PASS_SECONDS = 0.005
IMAGE_COUNTS = (4, 24)
WORKER_COUNT = 2
PROJECTED_CORE_COUNT = 16


def _get_cpu_seconds() -> np.ndarray:
    """This process's, and its finished workers'."""
    times = psutil.Process().cpu_times()
    return np.array([times.user + times.system, times.children_user + times.children_system])


def _time_cohort(photograph: Path, image_count: int) -> np.ndarray:
    with TemporaryDirectory() as directory:
        paths = [
            shutil.copy(photograph, Path(directory, f"{index}{photograph.suffix}")) for index in range(image_count)
        ]
        start_seconds = _get_cpu_seconds()
        results = segment(paths, Path(directory, "out"), device="meta", workers=WORKER_COUNT)
        assert isinstance(results, list)
        if failures := [result.message for result in results if result.status == "failed"]:
            raise RuntimeError(failures[0])
        return _get_cpu_seconds() - start_seconds


def main() -> None:
    photograph = Path(sys.argv[1])
    logits_by_bundle: dict[str, Tensor] = {}
    predict_batch = Pipeline._predict_batch

    def record_or_replay(pipeline: Pipeline, tensors: Sequence[Tensor]) -> Tensor:
        if pipeline.device == torch.device("cpu"):
            return logits_by_bundle.setdefault(pipeline.bundle.name, predict_batch(pipeline, tensors))
        time.sleep(PASS_SECONDS)
        return logits_by_bundle[pipeline.bundle.name].expand(len(tensors), -1, -1, -1)

    with patch.object(Pipeline, "_predict_batch", record_or_replay):
        with TemporaryDirectory() as directory:
            segment(photograph, directory, device="cpu")
        _time_cohort(photograph, 1)  # loads the bundles for the simulated device
        small_seconds, large_seconds = (_time_cohort(photograph, count) for count in IMAGE_COUNTS)
    parent_seconds, worker_seconds = (large_seconds - small_seconds) / (IMAGE_COUNTS[1] - IMAGE_COUNTS[0])
    serial_rate, parallel_rate = 1 / parent_seconds, PROJECTED_CORE_COUNT / (parent_seconds + worker_seconds)
    print(f"Main process: {1e3 * parent_seconds:.0f} ms of CPU an image, so at least {serial_rate:.0f} a second")
    print(f"Workers: {1e3 * worker_seconds:.0f} ms, so {parallel_rate:.0f} a second on {PROJECTED_CORE_COUNT} cores")


if __name__ == "__main__":
    main()
