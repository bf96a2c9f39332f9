"""The optimiser of the default recipes."""

from collections import defaultdict
from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn

MIN_MATRIX_SIDE = 8  # a narrower matrix, such as a head, has too few singular values to gain from orthogonalisation
ADAMW_UPDATE_RMS = 0.2  # updates are scaled to AdamW's typical size, so that one learning rate suits both rules
NEWTON_SCHULZ_STEPS = 5
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)


def orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Bring the singular values of (batch, rows, columns) matrices close to 1 by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize_matrices(matrices.mT).mT
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        polynomial = gram.baddbmm(gram, gram, beta=cubic, alpha=quintic)
        matrices = matrices.baddbmm(polynomial, matrices, beta=linear)
    return matrices


def _is_weight_matrix(name: str, parameter: Tensor) -> bool:
    return name.endswith("weight") and parameter.ndim in (2, 4) and min(parameter.flatten(1).shape) >= MIN_MATRIX_SIDE


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum (Jordan et al., 2024) for weight matrices, and AdamW for the other parameters.

    `torch.optim.Muon` supports neither convolutions nor biases.

    Args:
        params: a network's `named_parameters()`.
        adamw_options: the arguments of `AdamW`. `betas[0]` is also the momentum.
    """

    def __init__(self, params: Iterable[tuple[str, nn.Parameter]], **adamw_options: object) -> None:
        named_parameters = list(params)
        super().__init__(named_parameters, **adamw_options)  # type: ignore[arg-type]
        self.matrices: list[Tensor] = [
            parameter for name, parameter in named_parameters if _is_weight_matrix(name, parameter)
        ]

    def _update_momentum(self, weights: list[Tensor], momentum: float) -> list[Tensor]:
        """Update the momentum buffers of `weights`, and return their Nesterov update directions."""
        for weight in weights:
            if not self.state[weight]:  # AdamW.load_state_dict requires `step` in every state
                self.state[weight] = {"step": weight.new_zeros(()), "exp_avg": torch.zeros_like(weight)}
        gradients = [cast(Tensor, weight.grad).nan_to_num_(0, 0, 0) for weight in weights]  # float16 may overflow
        averages = [self.state[weight]["exp_avg"] for weight in weights]
        if (loss_scale := getattr(self, "grad_scale", None)) is not None:
            torch._foreach_div_(gradients, loss_scale)
        if (found_inf := getattr(self, "found_inf", None)) is not None:  # leave the averages unchanged on overflow
            gradients = [torch.where(found_inf > 0, *pair) for pair in zip(averages, gradients, strict=True)]
        torch._foreach_add_([self.state[weight]["step"] for weight in weights], 1)
        torch._foreach_lerp_(averages, gradients, 1 - momentum)
        return list(torch._foreach_lerp(gradients, averages, momentum))

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update the weight matrices and clear their gradients, so that AdamW updates only the other parameters."""
        (group,) = self.param_groups
        learning_rate = group["lr"]
        # `GradScaler` sets `found_inf` on a fused optimiser, which must skip the step without synchronising.
        if (found_inf := getattr(self, "found_inf", None)) is not None:
            learning_rate = learning_rate * (found_inf == 0)
        # Kernel launches dominate on a GPU, so matrices with equal row counts are zero-padded into one batch.
        weights_by_row_count: dict[int, list[Tensor]] = defaultdict(list)
        for weight in self.matrices:
            if weight.grad is not None:
                weights_by_row_count[len(weight)].append(weight)
        for weights in weights_by_row_count.values():
            directions = self._update_momentum(weights, group["betas"][0])
            padded = nn.utils.rnn.pad_sequence([direction.flatten(1).T for direction in directions], batch_first=True)
            updates = orthogonalize_matrices(padded.mT) * learning_rate
            torch._foreach_mul_(weights, 1 - learning_rate * group["weight_decay"])
            for weight, update in zip(weights, updates, strict=True):
                row_count = len(weight)
                column_count = weight.numel() // row_count
                scale = ADAMW_UPDATE_RMS * max(row_count, column_count) ** 0.5
                weight.sub_(update[:, :column_count].reshape_as(weight), alpha=scale)
                weight.grad = None
        super().step()
