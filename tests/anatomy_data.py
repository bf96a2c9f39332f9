"""Small generated data sets in the layouts of HRF-AV and IDRiD."""

import numpy as np
from helpers import make_synthetic_pair, save_image

SIZE = (96, 80)
DISC_CENTRE = (24, 40)
DISC_DIAMETER = 20
FOVEA_CENTRE = (70, 44)


def draw_circle(centre, diameter, size=SIZE):
    y, x = np.mgrid[: size[1], : size[0]] + 0.5
    return np.hypot(x - centre[0], y - centre[1]) < diameter / 2


def make_photograph(seed):
    """A photograph, and its artery and vein masks."""
    arteries, veins = (make_synthetic_pair(2 * seed + index, SIZE)[1] > 0 for index in range(2))
    pixels = np.random.default_rng(seed).uniform((170, 90, 40), (190, 110, 60), (*SIZE[::-1], 3)).astype(np.uint8)
    pixels[draw_circle(DISC_CENTRE, DISC_DIAMETER)] = (250, 220, 120)
    pixels[arteries] = (170, 50, 40)
    pixels[veins] = (100, 30, 40)
    return pixels, arteries, veins


def make_hrf_av(root):
    rows = ["image,x,y,diameter"]
    for seed, name in enumerate(("01_h", "02_dr", "05_g", "14_h")):
        pixels, arteries, veins = make_photograph(seed)
        save_image(root / f"images/{name}.jpg", pixels)
        colours = np.dstack([arteries & ~veins, arteries & veins, veins & ~arteries]).astype(np.uint8) * 255
        save_image(root / f"HRF_AV_GT/{name}_AVmanual.png", colours)
        rows.append(f"{name},{DISC_CENTRE[0]},{DISC_CENTRE[1]},{DISC_DIAMETER}")
    (root / "HRF_disc_centres.csv").write_text("\n".join(rows))
    return root


def make_idrid(root):
    """Images 09 and 020 of the training set stand for duplicates of test images."""
    numbers = {"a. Training Set": ("01", "09", "11", "001", "020", "140"), "b. Testing Set": ("55", "001")}
    for directory, names in numbers.items():
        masks = root / "A. Segmentation/2. All Segmentation Groundtruths" / directory
        for name in names:
            archives = ["A. Segmentation"] if len(name) == 2 else ["B. Disease Grading", "C. Localization"]
            for archive in archives:
                path = root / archive / f"1. Original Images/{directory}/IDRiD_{name}.jpg"
                save_image(path, make_photograph(int(name))[0])
            if len(name) == 2:
                save_image(masks / f"5. Optic Disc/IDRiD_{name}_OD.tif", draw_circle(DISC_CENTRE, DISC_DIAMETER))
                save_image(masks / f"2. Haemorrhages/IDRiD_{name}_HE.tif", draw_circle(FOVEA_CENTRE, 12))
        for landmark, (x, y) in {"OD": DISC_CENTRE, "Fovea": FOVEA_CENTRE}.items():
            path = root / f"C. Localization/2. Groundtruths/IDRiD_{landmark}_Center_{directory[3:]}_Markups.csv"
            path.parent.mkdir(exist_ok=True)
            rows = "".join(f"IDRiD_{name},{x},{y},,\n" for name in names if len(name) == 3)
            path.write_text(f"Image No,X- Coordinate,Y - Coordinate,,\n{rows},,,,\n")
    return root


def make_anatomy(root):
    return make_idrid(make_hrf_av(root))
