"""Combining concurrent threads' images of one size into a batch for a GPU."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from torch import Tensor

BATCH_PIXELS = 1024 * 1024  # one photograph of this size already fills a GPU
MAX_BATCH_SIZE = 8


@dataclass(frozen=True, eq=False)
class _Request:
    image: Tensor
    logits: Future[Tensor]


def get_batch_size(image: Tensor) -> int:
    return min(max(1, BATCH_PIXELS // image[0].numel()), MAX_BATCH_SIZE)


class Batcher:
    """Whichever thread gets the device also predicts the images of its size that are waiting, so no timer is needed.

    A batch is padded to a size that depends only on the image's shape. A GPU chooses its kernels, and so its rounding,
    by the batch size, and an image's logits would otherwise depend on how many others were waiting.

    Args:
        predict_batch: from (channels, height, width) images of one size to their logits.
    """

    _device_lock = threading.Lock()

    def __init__(self, predict_batch: Callable[[Sequence[Tensor]], Tensor]) -> None:
        self._predict_batch = predict_batch
        self._waiting: list[_Request] = []  # any thread appends, and only the owner of the device removes

    def _run_batch(self, requests: Sequence[_Request]) -> None:
        images = [request.image for request in requests]
        padding = images[:1] * (get_batch_size(images[0]) - len(images))
        try:
            batch_logits = self._predict_batch(images + padding)[: len(images)].cpu()
        except Exception as error:
            if len(requests) == 1:
                requests[0].logits.set_exception(error)
                return
        else:
            for request, logits in zip(requests, batch_logits, strict=True):
                request.logits.set_result(logits)
            return
        for request in requests:  # separately, so that an error fails only the image that causes it
            self._run_batch([request])

    def _take_batch(self, first: _Request) -> list[_Request]:
        others = [other for other in self._waiting if other is not first and other.image.shape == first.image.shape]
        batch = [first, *others][: get_batch_size(first.image)]
        for request in batch:
            self._waiting.remove(request)
        return batch

    def predict(self, image: Tensor) -> Tensor:
        """The logits of one image, on the CPU."""
        request = _Request(image, Future())
        self._waiting.append(request)
        with self._device_lock:
            if not request.logits.done():
                self._run_batch(self._take_batch(request))
        return request.logits.result()
