"""Simple rules that trade one model's accuracy for less popular items, and the tool's rule, for notebook 10."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ppnw_lib import NovelRecommender, PopularityRescaled, Recommender
from ppnw_lib.discovery.calibrated.shortlists import Shortlists
from ppnw_lib.discovery.selection import Objective, select
from ppnw_lib.evaluation import Protocol
from ppnw_lib.ranking import EMPTY, Block, blocks

# Below any probability that the tool gives a candidate.
_LEAST_CHANCE = 1e-32


@dataclass(frozen=True)
class Candidates:
    """Each user's items and their scores, best first, a row a user. ``EMPTY`` pads a row."""

    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, short: Shortlists, scores: np.ndarray | None = None) -> "Candidates":
        """A shortlist, with these scores or else those of the model that drew it up."""
        scores = short.scores[:, 0] if scores is None else scores
        columns = short.block.top(scores, scores.shape[1])
        return cls(short.block.items_at(columns), np.take_along_axis(scores, columns, 1) * (columns != EMPTY))

    @classmethod
    def of_tool(cls, tool: NovelRecommender, protocol: Protocol) -> "Candidates":
        """The tool's shortlists and probabilities, so that its dial can be swept without scoring again."""
        signals, users = tool.model_.signals_, protocol.users
        _, items, scores = tool.most_accurate().rank(users, signals.shortlist, protocol.candidates, protocol.relevant)
        # A list's scores are p for its first k places, and ln p after them. Best-sellers fill it up, far below those.
        places = np.arange(items.shape[1])
        chance = np.where(scores > 0, scores, np.exp(np.minimum(scores, 0)))
        # Whoever gets only best-sellers gets them at any setting of the dial.
        is_personal = signals.has_evidence(tool.train.positives[users]) & tool.validation_["personalised"]
        chance[~is_personal] = _LEAST_CHANCE / (2 + places)
        items = np.where((places < protocol.k) | (chance >= _LEAST_CHANCE), items, EMPTY)
        return cls(items, (chance * (items != EMPTY)).astype(np.float32))

    @cached_property
    def block(self) -> Block:
        return Block(np.arange(len(self.items)), self.items, self.items != EMPTY)

    def best_of_each_side(self, in_tail: np.ndarray, depth: int) -> "Candidates":
        """Only the best ``depth`` items of the head and of the tail."""
        is_tail = in_tail[self.items]
        is_wanted = np.where(is_tail, is_tail.cumsum(1), (~is_tail).cumsum(1)) <= depth
        columns = np.sort(self.top(is_wanted.astype(float), 2 * depth))
        return Candidates(self.at(columns), np.take_along_axis(self.scores, columns, 1))

    def top(self, utility: np.ndarray, k: int) -> np.ndarray:
        """The columns of each row's k highest utilities. A tie goes to the better score."""
        columns = self.block.top(utility, k)
        return np.where(columns == EMPTY, self.items.shape[1] - 1, columns)

    def at(self, columns: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self.items, columns, 1)


def head_and_tail(model: Recommender, protocol: Protocol, depth: int) -> Candidates:
    """Each test user's best ``depth`` head items and best ``depth`` tail items."""
    users = protocol.users
    items, scores = np.full((len(users), 2 * depth), EMPTY), np.zeros((len(users), 2 * depth), np.float32)
    for rows, block in blocks(users, model.train.seen[users], protocol.candidates, protocol.relevant):
        all_scores, in_tail = model.score_block(block, depth), block.by_item(protocol.novelty.in_tail)
        sides = (replace(block, eligible=block.eligible & side) for side in (~in_tail, in_tail))
        columns = np.hstack([side.top(all_scores, depth) for side in sides])
        both, their_scores = block.narrowed(columns), np.take_along_axis(all_scores, columns, 1)
        order = both.top(their_scores, 2 * depth)
        items[rows], scores[rows] = both.items_at(order), np.take_along_axis(their_scores, order, 1)
    return Candidates(items, scores * (items != EMPTY))


def rescaled(model: Recommender, protocol: Protocol, strengths: Sequence[float]) -> np.ndarray:
    """The lists of ``PopularityRescaled`` at each strength, from one scoring of the candidates."""
    users, log_popularity = protocol.users, np.log(protocol.novelty.popularity, dtype=np.float32)
    rescalers = [PopularityRescaled(model, strength=strength) for strength in strengths]
    lists = np.full((len(strengths), len(users), protocol.k), EMPTY, np.int32)
    for rows, block in blocks(users, model.train.seen[users], protocol.candidates, protocol.relevant):
        scores = model.score_block(block, protocol.k)
        by_cell = log_popularity if block.items is None else log_popularity[block.items]
        for items, rescaler in zip(lists, rescalers, strict=True):
            items[rows] = block.items_at(block.top(rescaler.rescale(scores, by_cell), protocol.k))
    return lists


def keep_and_fill(candidates: Candidates, in_tail: np.ndarray, filled: float, k: int) -> np.ndarray:
    """Keep the top k − ``filled`` items, and fill the list with the best other tail items.

    A fraction is met on average: at 2.25, a quarter of the users get 3 places filled and the others 2.
    """
    n_users, width = candidates.items.shape
    kept = k - np.floor(filled + np.random.default_rng(0).permutation(n_users) / n_users)
    priority = np.where(np.arange(width) < kept[:, None], 2.0, in_tail[candidates.items])
    return candidates.at(np.sort(candidates.top(priority, k)))


def with_bonus(candidates: Candidates, reward: np.ndarray, size: float, k: int, *, reorder: bool = True) -> np.ndarray:
    """Choose by score + size · reward. With ``reorder``, list the chosen items by their score alone.

    The unit of ``size`` is the mean gap between a user's first and k-th score.
    """
    gap = np.mean(candidates.scores[:, 0] - candidates.scores[:, k - 1])
    columns = candidates.top(candidates.scores + (size * gap * reward).astype(np.float32)[candidates.items], k)
    return candidates.at(np.sort(columns) if reorder else columns)


def by_chance(candidates: Candidates, reward: np.ndarray, dial: float, objective: Objective, k: int) -> np.ndarray:
    """The tool's own rule, for candidates whose scores are probabilities."""
    block = candidates.block
    return block.items_at(select(block, candidates.scores, reward.astype(np.float32), dial, objective, k))


def xquad(candidates: Candidates, in_tail: np.ndarray, tail_share: np.ndarray, weight: float, k: int) -> np.ndarray:
    """Smooth xQuAD over head and tail (Abdollahpouri et al. 2019); not checked against the original paper.

    Each place goes to the item with the highest (1 − weight) · score + weight · interest · (1 − share), where the
    score runs from 0 to 1, interest is the share of the user's history on the item's side, head or tail, and share
    is that of the list so far. ``tail_share`` is each user's interest in the tail.
    """
    is_tail, rows = in_tail[candidates.items], np.arange(len(candidates.items))[:, None]
    listed = candidates.items != EMPTY
    scores = np.where(listed, candidates.scores, candidates.scores[:, :1])
    relevance = (scores - scores.min(1, keepdims=True)) / np.maximum(np.ptp(scores, axis=1, keepdims=True), 1e-30)
    interest = np.where(is_tail, tail_share[:, None], 1 - tail_share[:, None])
    columns = np.empty((len(rows), 0), int)
    for place in range(k):
        tail_places = is_tail[rows, columns].sum(1, keepdims=True)
        share = np.where(is_tail, tail_places, place - tail_places) / max(place, 1)
        utility = np.where(listed, (1 - weight) * relevance + weight * interest * (1 - share), -1)
        utility[rows, columns] = -2
        columns = np.column_stack([columns, utility.argmax(1)])
    return candidates.at(columns)
