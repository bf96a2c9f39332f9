"""How many inputs are processed at once: the number of worker processes, and the limit on their pixels."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import psutil

from custom_nets.errors import InputError
from custom_nets.utils.threads import get_thread_count
from retina_vessels.types import ImageRecord

MIN_INPUTS_FOR_WORKERS = 64  # with fewer, the processes do not recover the time that their imports take
WORKER_BYTES = 3 * 2**29  # the peak of a worker that segments photographs on the CPU, with a margin
PIXELS_PER_THREAD = 16_000_000


def choose_worker_count(requested_count: int | None, input_count: int) -> int:
    """The number of worker processes. 0 means threads in this process."""
    if requested_count is not None:
        if not str(requested_count).isdecimal():  # the command passes text
            raise InputError(f"workers must be an integer of at least 0, got {requested_count!r}")
        return min(int(requested_count), input_count)
    if input_count < MIN_INPUTS_FOR_WORKERS:
        return 0
    return min(get_thread_count(), max(1, psutil.virtual_memory().available // WORKER_BYTES))


def count_pixels(record: ImageRecord) -> int:
    """The input's pixel count, without decoding it. It is 0 for a file whose header Pillow cannot read."""
    if isinstance(record.source, np.ndarray):
        return int(np.prod(record.source.shape[:2]))
    from custom_nets.io.rasters import read_pixel_count  # a finished cohort resumes without OpenCV and Pillow

    return read_pixel_count(record.source)


class PixelBudget:
    """Limits the pixels that are being processed, and so the memory. An input above `limit` runs alone."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._reserved_count = 0
        self._condition = threading.Condition()
        self._queue_lock = threading.Lock()  # held while waiting, so that small inputs do not starve a large one

    @contextmanager
    def reserve(self, pixel_count: int) -> Iterator[None]:
        pixel_count = min(pixel_count, self._limit)
        with self._queue_lock, self._condition:
            self._condition.wait_for(lambda: self._reserved_count + pixel_count <= self._limit)
            self._reserved_count += pixel_count
        try:
            yield
        finally:
            with self._condition:
                self._reserved_count -= pixel_count
                self._condition.notify()
