"""scikit-image's `thin` and `skeletonize`, pixel for pixel, in time that grows only with the mask's area.

Both erode a mask in alternating subiterations. scikit-image scans the whole frame for each; here a pixel is visited
again only when a neighbour was removed.
"""

import numpy as np

from custom_nets.utils.kernels import compile_kernel

# The 256 patterns of a pixel's neighbours, with their bits counted anticlockwise from the right-hand one.
_BITS = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(bool)


def _build_guo_hall_table() -> np.ndarray:
    """Whether each subiteration removes a pixel with each pattern."""
    sides, corners, next_sides = _BITS[::2], _BITS[1::2], np.roll(_BITS[::2], -1, 0)
    simple = (~sides & (corners | next_sides)).sum(0) == 1
    thickness = np.minimum((sides | corners).sum(0), (corners | next_sides).sum(0))
    facing = [(near[1] | near[2] | ~near[7]) & near[0] for near in (_BITS, np.roll(_BITS, 4, 0))]
    return simple & np.isin(thickness, (2, 3)) & ~np.array(facing)


def _build_zhang_suen_table() -> np.ndarray:
    """Their rule for pixels of 4 to 6 neighbours. On thinner shapes scikit-image has its own, fitted to its output."""
    on_edge = ((~_BITS & np.roll(_BITS, -1, 0)).sum(0) == 1) & np.isin(_BITS.sum(0), (4, 5, 6))
    right, up, left, down = _BITS[::2]
    removable = on_edge & ~np.array([right & down & (up | left), up & left & (right | down)])
    removable[:, [14, 20, 56, 65, 80, 131, 224]] = True
    removable[0, [3, 5, 6, 7, 12, 13, 22, 28, 52, 54, 88]] = True
    removable[1, [48, 96, 97, 99, 112, 129, 133, 193, 208]] = True
    return removable


GUO_HALL, ZHANG_SUEN = _build_guo_hall_table(), _build_zhang_suen_table()
STABLE, MODIFIED = 1, 3  # a pixel's value is 1 more than the subiterations that must still test it


@compile_kernel
def _thin_in_place(pixels: np.ndarray, width: int, removable: np.ndarray) -> None:
    neighbours = (1, 1 - width, -width, -1 - width, -1, width - 1, width, width + 1)
    pending_indices = np.flatnonzero(pixels)
    removal_queue = np.empty_like(pending_indices)
    count = len(pending_indices)
    parity = 0
    while count:
        kept_count = removed_count = 0
        for index in pending_indices[:count]:
            pattern = 0
            for bit in range(8):
                pattern |= (pixels[np.uint64(index + neighbours[bit])] > 0) << bit
            pixels[index] -= 1
            if removable[parity, pattern]:
                removal_queue[removed_count] = index
                removed_count += 1
            elif pixels[index] > STABLE:
                pending_indices[kept_count] = index
                kept_count += 1
        for index in removal_queue[:removed_count]:
            pixels[index] = 0
        for index in removal_queue[:removed_count]:
            for step in neighbours:
                if pixels[index + step] == STABLE:
                    pending_indices[kept_count] = index + step
                    kept_count += 1
                if pixels[index + step]:
                    pixels[index + step] = MODIFIED
        count = kept_count
        parity = 1 - parity


def _thin_with_table(mask: np.ndarray, removable: np.ndarray) -> np.ndarray:
    padded = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2), np.uint8)
    np.multiply(mask, np.uint8(MODIFIED), out=padded[1:-1, 1:-1])
    _thin_in_place(padded.ravel(), padded.shape[1], removable)
    return padded.view(bool)[1:-1, 1:-1]


def thin(mask: np.ndarray) -> np.ndarray:
    """Guo and Hall's skeleton of a boolean mask, for lengths."""
    return _thin_with_table(mask, GUO_HALL)


def skeletonize(mask: np.ndarray) -> np.ndarray:
    """The skeleton of the papers' scores. It shortens vessels that run at 45°, so lengths cannot come from it."""
    return _thin_with_table(mask, ZHANG_SUEN)
