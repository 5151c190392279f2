"""The few candidates of each user that calibrated selection chooses among."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ppnw_lib.ranking import EMPTY, Block, listed_in, require_finite
from ppnw_lib.recommender import Recommender
from ppnw_lib.weights import Novelty


@dataclass(frozen=True)
class Shortlists:
    """The first model's best candidates for some users, with all that the calibration reads."""

    block: Block
    #: (users, models, candidates), 0 in the padding.
    scores: np.ndarray
    #: Each user's positives.
    history: csr_array
    novelty: Novelty

    @classmethod
    def of(
        cls, models: Sequence[Recommender], block: Block, size: int, novelty: Novelty
    ) -> tuple["Shortlists", np.ndarray]:
        """The shortlists of a block, and the columns of the block that they hold."""
        leading = np.asarray(models[0].score_block(block, size))
        columns = block.top(leading, size)
        short = block.narrowed(columns)
        others = (model.score_block(short, size) for model in models[1:])
        scores = np.stack([np.take_along_axis(leading, columns, 1), *others], axis=1, dtype=np.float32)
        require_finite(scores)
        history = models[0].train.positives[block.users] if block.history is None else block.history
        return cls(short, scores * short.eligible[:, None], history, novelty), columns

    @classmethod
    def gather(
        cls,
        models: Sequence[Recommender],
        users: np.ndarray,
        parts: Iterable[tuple[np.ndarray, Block]],
        size: int,
    ) -> "Shortlists":
        """The shortlists of training users, from their ``blocks``, as one."""
        train = models[0].train
        novelty, items = Novelty.of(train), np.full((len(users), size), EMPTY, np.int32)
        scores = np.zeros((len(users), len(models), size), np.float32)
        for rows, block in parts:
            short, columns = cls.of(models, block, size, novelty)
            items[rows], scores[rows] = block.items_at(columns), short.scores
        return cls(Block(users, np.maximum(items, 0), items != EMPTY), scores, train.positives[users], novelty)

    @cached_property
    def items(self) -> np.ndarray:
        return self.block.by_item(np.arange(self.history.shape[1], dtype=np.int32))

    def take(self, rows: np.ndarray | slice) -> "Shortlists":
        """The shortlists of some of the users."""
        block = Block(self.block.users[rows], self.items[rows], self.block.eligible[rows])
        return Shortlists(block, self.scores[rows], self.history[rows], self.novelty)

    def hits(self, relevant: csr_array) -> np.ndarray:
        """Mark the candidates that are in a matrix with a row for each user."""
        return listed_in(relevant, self.items) & self.block.eligible

    def describe_users(self) -> tuple[np.ndarray, np.ndarray]:
        """The logarithm of each user's number of items, and their taste for novelty (Eq. 4)."""
        lengths = np.maximum(np.diff(self.history.indptr), 1)
        return np.log(lengths), self.history @ self.novelty.item / lengths
