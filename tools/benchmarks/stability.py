"""The change of each measurement under rotation and rescaling: `python -m benchmarks.stability IMAGE...`"""

import sys

import numpy as np
from PIL import Image, ImageOps

from benchmarks.inputs import segment_image

FIELD_MM = 13
TRANSFORMS = {
    "rotated": [lambda image, angle=angle: image.rotate(angle, Image.Resampling.BICUBIC, True) for angle in (20, 45)],
    "rescaled": [lambda image, factor=factor: ImageOps.scale(image, factor) for factor in (0.5, 2)],
}


def _measure_image(image: Image.Image) -> dict[str, float]:
    """Return the non-zero numeric measurements."""
    result, _ = segment_image(image, FIELD_MM)
    return {name: value for name, value in result.measurements.items() if isinstance(value, int | float) and value}


def main(paths: list[str]) -> None:
    """Print the median and the largest change of each measurement, in percent."""
    relative_changes: dict[str, dict[str, list[float]]] = {}
    for image in map(Image.open, paths):
        original = _measure_image(image)
        for kind, transforms in TRANSFORMS.items():
            for transformed in (_measure_image(transform(image)) for transform in transforms):  # type: ignore[attr-defined]
                for name, value in original.items():
                    relative_changes.setdefault(name, {}).setdefault(kind, []).append(
                        100 * abs(transformed.get(name, 0) / value - 1)
                    )
    for name, changes_by_kind in relative_changes.items():
        print(
            name,
            *(f"{kind} {np.median(changes):.1f} ({max(changes):.1f})" for kind, changes in changes_by_kind.items()),
            sep="\t",
        )


if __name__ == "__main__":
    main(sys.argv[1:])
