"""The latent space: skip-gram vectors of the network's nodes, and unexpectedness as a distance in it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from ppnw_lib.data.interactions import Interactions
from ppnw_lib.data.sampling import require_positives
from ppnw_lib.ranking import row_slices
from ppnw_lib.recommender import Recommender
from ppnw_lib.settings import Bound, Count, NonNegative, Positive, Whole
from ppnw_lib.unexpectedness.attributes import WithAttributes
from ppnw_lib.unexpectedness.extras import extra
from ppnw_lib.unexpectedness.hull import ItemSpace
from ppnw_lib.unexpectedness.network import random_walks, transitions

# gensim cuts a longer sentence short.
_Length = Annotated[int, Bound(lambda value: 2 <= value <= 10_000, "a whole number from 2 to 10,000")]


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
        return self.space.distances(self.train.positives, user_idx, item_idx) * self.scale_[user_idx, None]

    def scale_of(self, histories: csr_array) -> np.ndarray:
        """What turns the distances from each history's hull into unexpectedness from 0 to 1."""
        farthest = self.space.farthest(histories)
        return 1 / np.where(farthest > 0, farthest, np.inf)

    @cached_property
    def space(self) -> ItemSpace:
        return ItemSpace(self.item_vectors_)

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
        model = extra("gensim.models").Word2Vec(
            vector_size=self.factors,
            window=self.window,
            alpha=self.learning_rate,
            sg=1,
            negative=5,
            min_count=1,
            workers=1,  # More would make the result depend on timing.
            seed=int(rng.integers(2**31)),
        )
        sentences, visits = _Sentences(walks, n_nodes), np.bincount(walks.ravel(), minlength=n_nodes)
        words = sentences.words[visits > 0].tolist()
        model.build_vocab_from_freq(dict(zip(words, visits[visits > 0].tolist(), strict=True)))
        model.train(sentences, total_examples=len(walks), epochs=self.epochs)
        vectors = np.zeros((n_nodes, self.factors), np.float32)
        vectors[visits > 0] = model.wv[words]
        if not np.isfinite(vectors).all():
            raise FloatingPointError(f"Skip-gram diverged. Lower learning_rate (now {self.learning_rate:g}).")
        return vectors


class _Sentences:
    """Walks as the lists of words that gensim reads, made as they are needed."""

    def __init__(self, walks: np.ndarray, n_nodes: int) -> None:
        self.walks, self.words = walks, np.arange(n_nodes).astype(str).astype(object)

    def __iter__(self) -> Iterator[list[str]]:
        for rows in row_slices(*self.walks.shape):
            yield from self.words[self.walks[rows]].tolist()


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Each row at length 1, or all zeros."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)
