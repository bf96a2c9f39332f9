import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from helpers import wait_until

from retina_vessels.inference.batching import Batcher


class FakeDevice:
    """Doubles each image, and rejects a batch that contains a negative one. It blocks until `released` is set."""

    def __init__(self):
        self.batches = []
        self.released = threading.Event()

    def __call__(self, images):
        batch = torch.stack(list(images))
        self.batches.append(batch)
        assert self.released.wait(60)
        if batch.min() < 0:
            raise ValueError("negative image")
        return 2 * batch


def predict_concurrently(images):
    """The first image occupies the device until all the others are waiting."""
    device = FakeDevice()
    batcher = Batcher(device)
    with ThreadPoolExecutor(len(images)) as pool:
        futures = [pool.submit(batcher.predict, images[0])]
        wait_until(lambda: device.batches)
        futures += [pool.submit(batcher.predict, image) for image in images[1:]]
        wait_until(lambda: len(batcher._waiting) == len(images) - 1)
        device.released.set()
    return futures, device.batches


def test_waiting_images_are_batched_by_size_and_each_gets_its_own_logits():
    images = [torch.full((1, side, side), float(index)) for index, side in enumerate([320] * 11 + [512] * 3 + [1100])]
    futures, batches = predict_concurrently(images)
    assert all(torch.equal(future.result(), 2 * image) for future, image in zip(futures, images, strict=True))
    # One batch for the first image, and two for the next ten.
    assert sorted((batch.shape[-1], len(batch)) for batch in batches) == [(320, 8)] * 3 + [(512, 4), (1100, 1)]


def test_error_fails_only_the_image_that_causes_it():
    images = [torch.full((1, 8, 8), value) for value in (1.0, 2.0, -1.0, 3.0)]
    futures, _ = predict_concurrently(images)
    with pytest.raises(ValueError, match="negative"):
        futures.pop(2).result()
    assert [future.result().mean() for future in futures] == [2, 4, 6]
