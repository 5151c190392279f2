"""What the training loop needs of a model: scores for pairs and for whole catalogues."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """Scores users and items by index. It knows nothing of novelty, raw ids or the loss."""

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """Map users (n,) and items (n, m) to scores (n, m)."""
        raise NotImplementedError

    def catalogue(self, users: Tensor) -> Tensor:
        """Scores of shape (n, all items)."""
        raise NotImplementedError

    def penalty(self, users: Tensor, items: Tensor) -> Tensor:
        """What ``regularization`` multiplies, summed over a batch's triples. The positive is column 0."""
        raise NotImplementedError


class DotProduct(Network):
    """s(u, i) = h · (p_u ⊙ q_i). The output vector h starts at all ones, and stays there unless learned."""

    # Every step updates h but only a few embeddings, so h must move far more slowly than they do.
    OUTPUT_SCALE = 0.01

    def __init__(self, n_users: int, n_items: int, factors: int, *, learn_output: bool) -> None:
        super().__init__()
        self.user_factors = embedding_table(n_users, factors)
        self.item_factors = embedding_table(n_items, factors)
        self.output_shift = nn.Parameter(torch.zeros(factors), requires_grad=learn_output)

    @property
    def output(self) -> Tensor:
        return 1 + self.OUTPUT_SCALE * self.output_shift

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        queries = rows_at(self.user_factors, users) * self.output
        return (rows_at(self.item_factors, items) * queries[:, None]).sum(-1)

    def catalogue(self, users: Tensor) -> Tensor:
        return (rows_at(self.user_factors, users) * self.output) @ self.item_factors.T

    def penalty(self, users: Tensor, items: Tensor) -> Tensor:
        # Pulling h towards its start keeps it from growing to undo the penalty on the embeddings.
        drift = 0.5 * items[:, 1:].numel() * (self.OUTPUT_SCALE * self.output_shift).square().sum()
        return embedding_penalty(self.user_factors, self.item_factors, users, items) + drift


def embedding_table(rows: int, factors: int) -> nn.Parameter:
    """Small random starting values."""
    return nn.Parameter(0.01 * torch.randn(rows, factors))


def rows_at(table: Tensor, idx: Tensor) -> Tensor:
    """``table[idx]``, with a backward pass that is faster on the CPU and the same every time."""
    return table.index_select(0, idx.reshape(-1)).view(*idx.shape, *table.shape[1:])


def mapped_rows(layer: Callable[[Tensor], Tensor], table: Tensor, idx: Tensor) -> Tensor:
    """``layer(table[idx])``, mapping the whole table first if that is fewer rows."""
    return rows_at(layer(table), idx) if len(table) < idx.numel() else layer(rows_at(table, idx))


def positive_and_negatives(values: Tensor) -> tuple[Tensor, ...]:
    """Column 0 and the others. The backward pass of a split is one kernel, where that of two slices is five."""
    return torch.split(values, [1, values.shape[1] - 1], dim=1)


def embedding_penalty(user_table: Tensor, item_table: Tensor, users: Tensor, items: Tensor) -> Tensor:
    """½ (‖p_u‖² + ‖q_i‖² + ‖q_j‖²), summed over the triples (u, i, j)."""
    user_norms = rows_at(user_table.square().sum(1), users)
    positive_norms, negative_norms = positive_and_negatives(rows_at(item_table.square().sum(1), items))
    return 0.5 * (user_norms[:, None] + positive_norms + negative_norms).sum()
