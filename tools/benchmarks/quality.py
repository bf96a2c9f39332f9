"""The statuses of `segment` on graded photographs and on non-retinal pictures: `python -m benchmarks.quality`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import fire
import numpy as np
import skimage.data
from matplotlib.cbook import get_sample_data
from PIL import Image

from retina_vessels import segment
from retina_vessels.bundling.quality_model.grading import list_graded_images
from retina_vessels.results.result import Result
from retina_vessels.types import Source

SAMPLE_FILES = (
    *("astronaut.png", "brick.png", "camera.png", "cell.png", "chelsea.png", "chessboard_RGB.png", "clock_motion.png"),
    *("coffee.png", "coins.png", "color.png", "grass.png", "gravel.png", "horse.png", "hubble_deep_field.jpg"),
    *("ihc.png", "logo.png", "moon.png", "motorcycle_left.png", "page.png", "phantom.png", "rocket.jpg", "text.png"),
)
MATPLOTLIB_FILES = ("grace_hopper.jpg", "logo2.png", "Minduka_Present_Blue_Pack.png")
PICTURE_SIZE = 600
SCAN_SIZE = 320


def generate_non_retinal_pictures() -> Iterator[tuple[str, np.ndarray]]:
    """Yield 25 sample pictures of scikit-image and Matplotlib, in four forms each."""
    paths = [Path(skimage.data.data_dir, name) for name in SAMPLE_FILES]
    paths += [Path(str(get_sample_data(name, asfileobj=False))) for name in MATPLOTLIB_FILES]
    in_circle = np.hypot(*np.indices((PICTURE_SIZE, PICTURE_SIZE)) - PICTURE_SIZE / 2)[..., None] < 0.48 * PICTURE_SIZE
    for path in paths:
        image = Image.open(path).convert("RGBA").convert("RGB")
        square = np.array(image.resize((PICTURE_SIZE, PICTURE_SIZE)))
        grey = square.mean(2, keepdims=True)
        yield f"{path.stem}", np.array(image)
        yield f"{path.stem} in a circle", square * in_circle
        yield f"{path.stem} in an orange circle", ((60 + 0.7 * grey) * (1, 0.5, 0.25) * in_circle).astype(np.uint8)
        yield f"{path.stem} inverted", 255 - cv2.resize(grey, (SCAN_SIZE, SCAN_SIZE)).astype(np.uint8)


def _segment_all(sources: list[Source]) -> list[Result]:
    results = segment(sources)
    assert isinstance(results, list)
    return results


def non_retinal() -> None:
    """Print how many of 100 non-retinal pictures have each status, and the names of any that are `ok`."""
    pictures = dict(generate_non_retinal_pictures())
    results = dict(zip(pictures, _segment_all(list(pictures.values())), strict=True))
    print(dict(Counter(result.status for result in results.values())))
    print("Named as no retina:", sum("not a retina" in result.message for result in results.values()))
    print("ok:", [name for name, result in results.items() if result.status == "ok"])


def graded(deepdrid: str, count: int = 100) -> None:
    """Print the statuses of `count` good and `count` poor photographs from DeepDRiD's training split."""
    images = list_graded_images(Path(deepdrid))
    for name, is_in_group in (("good", images.is_good), ("poor", ~images.is_good)):
        indices = np.random.default_rng(0).choice(np.flatnonzero(is_in_group), count, replace=False)
        results = _segment_all([images.paths[index] for index in indices])
        reasons = Counter(result.message.split(";")[0].split(":")[0] for result in results if result.status != "ok")
        print(name, dict(Counter(result.status for result in results)), dict(reasons), flush=True)


if __name__ == "__main__":
    fire.Fire({"non_retinal": non_retinal, "graded": graded})
