"""`measure` beside VascX and PVBM on the same masks: `python -m benchmarks.peers PHOTOGRAPH...`

The peers are optional: `pip install retinalysis-vascx pvbm`. Each tool reads the files and measures the density,
calibre, tortuosity, branching angle and central equivalent of arteries and veins, as far as it has them.
"""

import statistics
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps
from skimage.morphology import skeletonize

from benchmarks.inputs import segment_image
from retina_vessels import Result, measure

SIZE = (1024, 1024)
MAX_RECURSION_DEPTH = 20_000  # PVBM recurses once for each pixel of a centreline


class Case(NamedTuple):
    artery_vein: Path
    """Red arteries and blue veins."""
    disc: Path
    disc_circle: tuple[int, int, int]
    """x, y and radius."""
    fovea: tuple[float, float]


def write_case(photograph: Path, directory: Path) -> Case:
    result, mask = segment_image(ImageOps.pad(Image.open(photograph), SIZE))
    classes = {name: np.asarray(values) for name, values in result.classes.items()}
    x, y, diameter, *fovea = (
        float(str(result.row[f"{name}_px"])) for name in ("disc_x", "disc_y", "disc_diameter", "fovea_x", "fovea_y")
    )
    case = Case(
        directory / f"{photograph.stem}.png",
        directory / f"{photograph.stem}_disc.png",
        (round(x), round(y), round(diameter / 2)),
        (fovea[0], fovea[1]),
    )
    colours = np.dstack([classes["artery"], np.zeros_like(mask), classes["vein"]])
    Image.fromarray(colours * np.uint8(255)).save(case.artery_vein)
    Image.fromarray(classes["disc"] * np.uint8(255)).save(case.disc)
    return case


def measure_with_retina_vessels(case: Case) -> object:
    result = measure(case.artery_vein, discs=case.disc)
    assert isinstance(result, Result)
    return result.row["crae_px"]


def measure_with_vascx(case: Case) -> object:
    from vascx.fundus.features import bifurcation_angles, caliber, cre, tortuosity, vascular_densities
    from vascx.fundus.retina import Retina

    field = np.ones(SIZE, bool)
    retina = Retina.from_file(case.artery_vein, disc_path=case.disc, fovea_location=case.fovea, roi_mask=field)
    features = (
        vascular_densities.VascularDensity(),
        caliber.Caliber(),
        tortuosity.Tortuosity(),
        bifurcation_angles.BifurcationAngles(),
        cre.CRE(cre.CREMode.Full),
    )
    values = [[feature.compute(layer) for feature in features] for layer in (retina.arteries, retina.veins)]
    return values[0][-1]


def measure_with_pvbm(case: Case) -> object:
    from PVBM.CentralRetinalAnalysis import CREVBMs
    from PVBM.GeometryAnalysis import GeometricalVBMs

    sys.setrecursionlimit(MAX_RECURSION_DEPTH)
    x, y, radius = case.disc_circle
    distances = np.hypot(np.arange(SIZE[0]) - x, np.arange(SIZE[1])[:, None] - y)
    zone_b = (distances >= 2 * radius) & (distances < 3 * radius)
    equivalents = []
    for channel in (0, 2):
        mask = np.array(Image.open(case.artery_vein))[..., channel] / 255
        skeleton = skeletonize(mask > 0).astype(float)
        GeometricalVBMs().compute_geomVBMs(mask, skeleton, x, y, radius)
        arguments = (mask * zone_b, skeleton * zone_b, x, y, radius, channel == 0)
        equivalents.append(CREVBMs().compute_central_retinal_equivalents(*arguments)[0])
    return equivalents[0]["craek"]


TOOLS: dict[str, Callable[[Case], object]] = {
    "retina_vessels": measure_with_retina_vessels,
    "vascx": measure_with_vascx,
    "PVBM": measure_with_pvbm,
}
"""By package. Each returns its CRAE, which shows that it measured something."""


def main() -> None:
    cv2.setNumThreads(1)
    print("| Tool | Median CPU seconds | CRAE, pixels |\n|---|---|---|")
    with TemporaryDirectory() as directory:
        cases = [write_case(Path(path), Path(directory)) for path in sys.argv[1:]]
        for package, measure_case in TOOLS.items():
            if not find_spec(package):
                print(f"| {package} | not installed | |")
                continue
            measure_case(cases[0])  # imports and compiles
            seconds, values = [], []
            for case in cases:
                start_time = time.process_time()
                values.append(f"{measure_case(case):.1f}")
                seconds.append(time.process_time() - start_time)
            print(f"| {package} | {statistics.median(seconds):.3f} | {', '.join(values)} |", flush=True)


if __name__ == "__main__":
    main()
