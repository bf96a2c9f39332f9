import pytest
import torch

from custom_nets.blocks.transformer import WindowAttention


@pytest.mark.parametrize(
    ("size", "row_windows", "column_windows"),
    [
        ((3, 2), [0, 0, 0], [0, 0]),
        ((3, 8), [0, 0, 0], [0, 0, 1, 1, 1, 1, 2, 2]),
        ((8, 4), [0, 0, 1, 1, 1, 1, 2, 2], [0, 0, 0, 0]),
    ],
)
def test_shifted_attention_matches_masked_attention_over_all_pixels(size, row_windows, column_windows):
    layer = WindowAttention(channels=6, head_count=2, window_size=4, is_shifted=True)
    torch.nn.init.normal_(layer.position_bias)
    positions = [(row, column) for row in range(size[0]) for column in range(size[1])]
    bias = torch.full((1, 2, len(positions), len(positions)), -torch.inf)
    for query, (row, column) in enumerate(positions):
        for key, (key_row, key_column) in enumerate(positions):
            if row_windows[row] == row_windows[key_row] and column_windows[column] == column_windows[key_column]:
                bias[0, :, query, key] = layer.position_bias[row - key_row + 3, column - key_column + 3]
    pixels = torch.randn(2, *size, 6)
    torch.testing.assert_close(layer(pixels).flatten(1, 2), layer.attention(pixels.flatten(1, 2), bias))
