"""Neural matrix factorisation."""

from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.models.warm import WarmNetwork, WarmStarted
from ppnw_lib.settings import Count, NonNegative, Positive
from ppnw_lib.training.devices import is_host
from ppnw_lib.training.network import DotProduct, Network, embedding_penalty, embedding_table, mapped_rows, rows_at

# The catalogue goes through the layers this many pairs at a time: few enough to stay in the CPU's cache, and
# enough to keep a GPU busy.
_CPU_PAIRS, _GPU_PAIRS = 2**12, 2**20
# Unpenalised layers would grow to undo the penalty on the embeddings, and overfit. Chosen on validation data.
LAYER_PENALTY = 0.03


class NeuMF(WarmStarted):
    """NeuMF (He et al. 2017): s(u, i) = h · (p_u ⊙ q_i) + h′ · MLP([p′_u ; q′_i]). The PPNW paper calls it NMF.

    Departures from He et al.:

    - It is trained pairwise, as in the PPNW paper, so the score has no sigmoid and no output bias.
    - They pre-train the two branches apart. Here the GMF branch starts as the fitted GMF, the perceptron's
      embeddings start with a copy of its factors, and then everything trains together.
    - Both branches have an L2 penalty, batches are large, and the learning rate falls linearly.

    Parameters
    ----------
    factors
        The size of the GMF branch.
    widths
        The perceptron's input, half of it the user's embedding and half the item's, and then its ReLU layers.

    See ``WarmStarted`` and ``NeuralRecommender`` for the others.
    """

    factors: Count = 32
    widths: tuple[Count, ...] = (128, 64, 32)
    epochs: Count = 3
    learning_rate: Positive | None = 0.003
    regularization: NonNegative = 0.005
    batch_size: Count = 8192
    from_scratch: ClassVar = {"epochs": 20, "learning_rate": 0.01}

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.widths) < 2 or self.widths[0] % 2:
            raise ValueError(
                "NeuMF's widths must be an even input width, half for the user and half for the item, "
                f"and then at least one layer's; got {self.widths}."
            )

    def _network(self, train: Interactions) -> Network:
        return TwoBranches(train.n_users, train.n_items, self.factors, self.widths)


class TwoBranches(WarmNetwork):
    """One linear unit on two concatenated branches is the sum of one on each."""

    def __init__(self, n_users: int, n_items: int, factors: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.gmf = DotProduct(n_users, n_items, factors, learn_output=True)
        self.mlp = Perceptron(n_users, n_items, widths)

    def begin_from(self, start: DotProduct) -> None:
        self.gmf.load_state_dict(start.state_dict())
        # From random embeddings, the perceptron learns little more than a bias for each item.
        shared = min(start.user_factors.shape[1], self.mlp.user_factors.shape[1])
        self.mlp.user_factors[:, :shared] = start.user_factors[:, :shared]
        self.mlp.item_factors[:, :shared] = start.item_factors[:, :shared]

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return self.gmf(users, items) + self.mlp(users, items)

    def catalogue(self, users: Tensor) -> Tensor:
        return self.gmf.catalogue(users) + self.mlp.catalogue(users)

    def penalty(self, users: Tensor, items: Tensor) -> Tensor:
        return self.gmf.penalty(users, items) + self.mlp.penalty(users, items)


class Perceptron(Network):
    """ReLU layers on [p_u ; q_i]. The first is W_u p_u + W_i q_i + b, so neither half is computed for each pair."""

    def __init__(self, n_users: int, n_items: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        half = widths[0] // 2
        self.user_factors = embedding_table(n_users, half)
        self.item_factors = embedding_table(n_items, half)
        self.from_user, self.from_item = nn.Linear(half, widths[1]), nn.Linear(half, widths[1], bias=False)
        self.layers = nn.ModuleList(nn.Linear(*shape) for shape in pairwise(widths[1:]))
        self.output = nn.Parameter(0.1 * torch.randn(widths[-1]))

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        of_users = mapped_rows(self.from_user, self.user_factors, users)
        of_items = mapped_rows(self.from_item, self.item_factors, items)
        return self._after_first_layer(of_users[:, None] + of_items)

    def catalogue(self, users: Tensor) -> Tensor:
        of_users, of_items = self.from_user(rows_at(self.user_factors, users)), self.from_item(self.item_factors)
        pairs = _CPU_PAIRS if is_host(users.device) else _GPU_PAIRS
        scores = of_users.new_empty(len(of_users), len(of_items))
        for some_items, columns in zip(of_items.split(pairs), scores.split(pairs, 1), strict=True):
            rows = pairs // len(some_items)
            for some_users, cells in zip(of_users.split(rows), columns.split(rows), strict=True):
                cells.copy_(self._after_first_layer(some_users[:, None] + some_items))
        return scores

    def penalty(self, users: Tensor, items: Tensor) -> Tensor:
        weights = [layer.weight for layer in self.modules() if isinstance(layer, nn.Linear)]
        size = sum(values.square().sum() for values in (*weights, self.output))
        of_layers = 0.5 * LAYER_PENALTY * items[:, 1:].numel() * size
        return embedding_penalty(self.user_factors, self.item_factors, users, items) + of_layers

    def _after_first_layer(self, sums: Tensor) -> Tensor:
        hidden = sums.relu_().flatten(0, 1)
        for layer in self.layers:
            hidden = layer(hidden).relu_()
        return (hidden @ self.output).view(sums.shape[:2])
