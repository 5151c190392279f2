"""The latent space: skip-gram vectors of the network's nodes, and unexpectedness as a distance in it."""

from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from ppnw_lib._kernels.skip_gram import skip_gram_epoch
from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.sampling import require_positives
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Bound, Count, NonNegative, Positive, Whole
from ppnw_lib.unexpectedness.attributes import WithAttributes
from ppnw_lib.unexpectedness.hull import ItemSpace
from ppnw_lib.unexpectedness.network import random_walks, transitions

_Length = Annotated[int, Bound(lambda value: value >= 2, "a whole number of 2 or more")]


class NetworkEmbedding(Recommender, WithAttributes):
    """Vectors for the users and items of a network that links them to each other and to their attributes.

    Typed random walks over the training data's network are the sentences of a skip-gram model with five
    negative samples. As a recommender, it scores by the cosine of the user's and the item's vector.

    Parameters
    ----------
    attributes
        Frames as described in ``ppnw_lib.unexpectedness.attributes``, or the name of a built-in dataset.
    walks, walk_length
        How many walks start from each node, and the nodes in each.
    user_item, user_user, user_entity, item_entity
        The transition coefficient for each pair of node types that can be linked. 0 removes those links.
    """

    factors: Count = 128
    walks: Count = 10
    walk_length: _Length = 20
    window: Count = 5
    epochs: Count = 1
    learning_rate: Positive = 0.05
    user_item: Positive = 1
    user_user: NonNegative = 1
    user_entity: NonNegative = 1
    item_entity: NonNegative = 1
    seed: Whole = 0

    def unexpectedness(self, user_ids: ArrayLike, item_ids: ArrayLike) -> np.ndarray:
        """For each pair, the item's distance from the hull of the user's items, over the user's greatest distance."""
        user_idx, item_idx = self.train.users.require(user_ids), self.train.items.require(item_ids)
        if len(user_idx) != len(item_idx):
            raise ValueError(f"Expected pairs, but got {len(user_idx)} user ids and {len(item_idx)} item ids.")
        return self.unexpectedness_of(user_idx, item_idx[:, None])[:, 0]

    def unexpectedness_of(self, user_idx: np.ndarray, item_idx: np.ndarray) -> np.ndarray:
        """``unexpectedness`` of each user's own row of ``item_idx``; 0 for ``EMPTY``."""
        return self.space.distances(self.train.positives, user_idx, item_idx, self.known) * self.scale_[user_idx, None]

    def scale_of(self, histories: csr_array) -> np.ndarray:
        """What turns the distances from each history's hull into unexpectedness from 0 to 1."""
        farthest = self.space.farthest(histories)
        return 1 / np.where(farthest > 0, farthest, np.inf)

    @cached_property
    def space(self) -> ItemSpace:
        return ItemSpace(self.item_vectors_)

    @cached_property
    def known(self) -> np.ndarray | None:
        """What has been solved for the training users' hulls. Only a copy from ``keeping_distances`` keeps that."""
        return None

    def score_catalogue(self, user_idx: np.ndarray) -> np.ndarray:
        return unit_rows(self.user_vectors_[user_idx]) @ unit_rows(self.item_vectors_).T

    def _fit(self, train: Interactions) -> None:
        require_positives(train.positives)
        links, rng = self.links(train), np.random.default_rng(self.seed)
        steps = transitions(
            train.positives,
            links,
            user_item=self.user_item,
            user_user=self.user_user,
            user_entity=self.user_entity,
            item_entity=self.item_entity,
        )
        vectors = self._skip_gram(random_walks(steps, self.walks, self.walk_length, rng), steps.shape[0], rng)
        self.user_vectors_, self.item_vectors_, _ = np.split(vectors, np.cumsum([train.n_users, train.n_items]))
        self.item_features_ = links.item_features
        self.scale_ = self.scale_of(train.positives)

    def _skip_gram(self, walks: np.ndarray, n_nodes: int, rng: np.random.Generator) -> np.ndarray:
        """A vector for each node; all zeros for one that no walk visits."""
        visits = np.bincount(walks.ravel(), minlength=n_nodes)
        start = rng.uniform(-1, 1, (n_nodes, self.factors)) / self.factors
        vectors, outputs = (start * (visits > 0)[:, None]).astype(np.float32), np.zeros(start.shape, np.float32)
        # As in word2vec, negatives are drawn by frequency to the power 0.75, and the rate falls evenly to 0.
        pool = np.repeat(np.arange(n_nodes, dtype=np.int32), np.ceil(visits**0.75).astype(int))
        rates = np.linspace(self.learning_rate, 0, self.epochs * len(walks), endpoint=False)
        for epoch_rates in np.split(rates, self.epochs):
            skip_gram_epoch(vectors, outputs, walks, self.window, pool, epoch_rates, rng)
        if not np.isfinite(vectors).all():
            raise FloatingPointError(f"Skip-gram diverged. Lower learning_rate (now {self.learning_rate:g}).")
        return vectors


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Each row at length 1, or all zeros."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)
