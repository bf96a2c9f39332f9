"""Drawn capillary beds whose avascular zone is known, and a tiny synthetic data set."""

import numpy as np
from helpers import save_image
from skimage.segmentation import find_boundaries, watershed

SIZE = 400
Y, X = np.indices((SIZE, SIZE)) + 0.5


def draw_ellipse(centre, half_width, half_height=None):
    return ((X - centre[0]) / half_width) ** 2 + ((Y - centre[1]) / (half_height or half_width)) ** 2 < 1


def draw_capillary_bed(*zones):
    """A random mesh with cells about 8 pixels wide. Each of `zones` is free of vessels, inside a closed ring."""
    seeds = np.zeros((SIZE, SIZE), int)
    seed_count = seeds.size // 64
    seeds.flat[np.random.default_rng(0).choice(seeds.size, seed_count, replace=False)] = np.arange(1, seed_count + 1)
    mesh = find_boundaries(watershed(np.zeros_like(seeds), seeds, compactness=1))
    for zone in zones:
        mesh = (mesh | find_boundaries(zone)) & ~zone
    return mesh


def draw_large_vessels(fovea):
    """Horizontal vessels that end 80 pixels from the point `fovea`."""
    return (Y % 25 < 3) & ~draw_ellipse(fovea, 80)


def make_synthetic_set(root, count=500):
    """Tiny files in the layout `octa_synthetic`. Each label covers 16, 8, 7 and 0 sixteenths of a row's four pixels."""
    label_row = np.hstack([(np.arange(16) < covered).reshape(4, 4) for covered in (16, 8, 7, 0)]).astype(np.uint8) * 255
    for directory in ("images", "labels"):
        (root / directory).mkdir(parents=True)
    for index in range(count):
        save_image(root / f"images/G_20230216_{index:06}.png", np.tile(np.uint8([200, 150, 100, 50]), (4, 1)))
        save_image(root / f"labels/20230216_{index:06}.png", np.tile(label_row, (4, 1)))
    return root
