import numpy as np
import torch

from custom_nets.blocks.vfca import VFCA


def test_vfca_equals_equations_10_to_14():
    block = VFCA(16)
    features = torch.randn(2, 16, 6, 9)
    spectrum = np.fft.fft2(features.numpy(), norm="ortho")
    alpha = block.attention(torch.from_numpy(np.abs(spectrum).mean((2, 3)))).detach().numpy()
    expected = np.fft.ifft2(alpha[:, :, None, None] * spectrum, norm="ortho").real
    np.testing.assert_allclose(block(features).detach(), expected, atol=1e-5)
