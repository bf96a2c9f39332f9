import numpy as np
import pytest
from vessel_drawing import draw_bar, draw_centred_bar, draw_path, make_retina, make_sine

from retina_vessels.types import Structure


def get_paths(mask):
    return make_retina(mask).layers[Structure.VESSEL].paths


def list_vessel_lengths(mask):
    paths = get_paths(mask)
    return sorted(np.bincount(paths.vessel_indices, paths.lengths))


@pytest.mark.parametrize("degrees", [20, 30, 45, 90])
@pytest.mark.parametrize("second_width", [5, 9])
def test_vessels_continue_through_crossing(degrees, second_width):
    paths = get_paths(draw_centred_bar(300, 10, 9) | draw_centred_bar(360, 10 + degrees, second_width))
    chords = np.linalg.norm(paths.points[paths.last_indices] - paths.points[paths.first_indices], axis=1)
    assert sorted(chords) == pytest.approx([300, 360], rel=0.01)
    assert paths.compute_vessel_means(paths.calibres)[chords.argsort()] == pytest.approx([9, second_width], rel=0.06)


def test_trunk_continues_into_wider_daughter():
    trunk = draw_bar((20, 200), 182, 0, 10) | draw_bar((200, 200), 180, 35, 9)
    lengths = list_vessel_lengths(trunk | draw_bar((200, 200), 100, -25, 4))
    assert len(lengths) == 2
    assert lengths[1] == pytest.approx(360, rel=0.01)


@pytest.mark.parametrize(
    ("start", "degrees", "vessel_count"),
    [((200, 200), 0, 1), ((260, 200), 0, 2), ((200, 220), 0, 2), ((200, 205), 80, 2)],
    ids=["aligned", "too far", "offset", "across"],
)
def test_only_short_aligned_gap_is_bridged(start, degrees, vessel_count):
    assert len(list_vessel_lengths(draw_bar((20, 200), 160, 0, 6) | draw_bar(start, 120, degrees, 6))) == vessel_count


@pytest.mark.parametrize("spacing", [67, 110, 173])
@pytest.mark.parametrize("cut", ["branch", "crossing", "gap"])
def test_tortuosity_does_not_depend_on_where_vessel_is_cut(cut, spacing):
    points, shape = make_sine(140, 14, 5)
    mask = draw_path(points, 10, shape)
    expected = get_paths(mask)
    for x in range(90, 700, spacing):
        y = int(np.interp(x, *points.T))
        if cut == "gap":
            mask[:, x : x + 4] = False
        else:
            mask[y if cut == "branch" else y - 30 : y + 30, x : x + 4] = True
    paths = get_paths(mask)
    longest = paths.select(paths.vessel_indices == np.bincount(paths.vessel_indices, paths.lengths).argmax())
    assert longest.lengths.sum() == pytest.approx(expected.lengths.sum(), rel=0.01)
    for name in ("curvatures", "tortuosity_densities"):
        assert getattr(longest, name) @ longest.lengths == pytest.approx(
            getattr(expected, name) @ expected.lengths, rel=0.1
        )
