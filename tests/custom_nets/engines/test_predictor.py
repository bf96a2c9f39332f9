import pytest
import torch

from custom_nets.engines import Predictor
from custom_nets.errors import FallbackWarning, InputError


@pytest.mark.parametrize("views", [1, 2, 4, 8])
@pytest.mark.parametrize("options", [{}, {"tile": 32}, {"tile": 64, "blend": "gaussian", "overlap": 0.25}])
def test_tiling_and_views_preserve_pixel_positions(views, options):
    image = torch.rand(1, 1, 50, 91)
    torch.testing.assert_close(Predictor(views=views, **options)(image, lambda x: 2 * x), 2 * image)


def test_eight_views_average_over_all_flips_and_transposes():
    image = torch.zeros(1, 1, 5, 5)
    image[..., 2, 2] = 8
    output = Predictor(views=8)(image, lambda x: x.roll((1, 2), (2, 3)))[0, 0]
    assert sorted(output.nonzero().tolist()) == [[0, 1], [0, 3], [1, 0], [1, 4], [3, 0], [3, 4], [4, 1], [4, 3]]
    assert output.max() == 1


def test_unsupported_view_count_raises_input_error():
    with pytest.raises(InputError, match=r"views must be one of \(1, 2, 4, 8\), got 3"):
        Predictor(views=3)


def record_tile_shapes(predictor, image):
    shapes = []

    def identity_network(tiles):
        shapes.extend(tile.shape for tile in tiles)
        return tiles

    torch.testing.assert_close(predictor(image, identity_network), image)
    return shapes


def test_shrunk_tiles_cover_any_width_with_under_12_percent_overhead():
    predictor = Predictor(tile=100, overlap=0.1, shrink=True)
    for width in range(95, 420):
        tile_widths = [shape[-1] for shape in record_tile_shapes(predictor, torch.rand(1, 1, 2, width))]
        assert max(tile_widths) <= 100, width
        assert sum(tile_widths) < 1.12 * width, width


def test_woives_image_is_split_into_20_tiles():
    assert len(record_tile_shapes(Predictor(tile=512), torch.zeros(1, 1, 1280, 1536))) == 20


@pytest.mark.parametrize("options", [{}, {"tile": 4}])
def test_out_of_memory_halves_batch_and_preserves_logits(options, monkeypatch):
    monkeypatch.setattr(Predictor, "_get_tile_batch_size", lambda *_: 8)  # as on a GPU
    images = torch.rand(8, 1, 8, 8)
    failed_sizes = []

    def limited_network(batch):
        if len(batch) > 3:
            failed_sizes.append(len(batch))
            raise torch.OutOfMemoryError
        return 2 * batch

    predictor = Predictor(**options)
    with pytest.warns(FallbackWarning, match="out of memory"):
        for _ in range(2):
            torch.testing.assert_close(predictor(images, limited_network), 2 * images)
    assert failed_sizes == [8, 4]


def test_out_of_memory_on_single_image_is_raised():
    def failing_network(batch):
        raise torch.OutOfMemoryError

    with pytest.raises(torch.OutOfMemoryError):
        Predictor()(torch.rand(1, 1, 8, 8), failing_network)


@pytest.mark.parametrize(("mixed_precision", "warning_count"), [(True, 1), ("false", 0)])
def test_faulty_half_precision_falls_back_to_float32(mixed_precision, warning_count, monkeypatch, recwarn):
    monkeypatch.setattr("custom_nets.engines.predictor.get_autocast_dtype", lambda _: torch.bfloat16)  # as on a GPU
    images = torch.rand(2, 1, 8, 8)
    predictor = Predictor(views=2, mixed_precision=mixed_precision)
    logits = predictor(images, lambda batch: batch * torch.nan if torch.is_autocast_enabled("cpu") else batch)
    torch.testing.assert_close(logits, images)
    assert len(recwarn) == warning_count
