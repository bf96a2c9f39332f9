"""Minimax coefficients that the kernels use, lowest power first."""

# log(1 + e) / e for e in [0, 1], to a relative error of 2e-7.
LOG1P = (0.999999806, -0.499974062, 0.332754873, -0.244954927, 0.177453005, -0.107682305, 0.044089907, -0.00853925044)

# (2**r - 1) / r for r in [-0.5, 0.5], to a relative error of 1.5e-5. This form stays accurate for a decay near 1.
EXP2M1 = (0.693136854, 0.240232523, 0.0558373516, 0.00961812007)
