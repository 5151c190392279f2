"""One held-out period: the shortlists as they would have been at its start, and what was then taken."""

from dataclasses import dataclass, fields

import numpy as np

from ppnw_lib.data.splits import Split
from ppnw_lib.discovery.baselines.trending import lists_by_window
from ppnw_lib.discovery.ranker import Examples
from ppnw_lib.discovery.selection import Objective, rewards
from ppnw_lib.discovery.signals import Candidates, Signals
from ppnw_lib.discovery.threads import in_threads
from ppnw_lib.evaluation import Protocol
from ppnw_lib.metrics import GroundTruth
from ppnw_lib.ranking import EMPTY, Block, Filters, hidden_items


@dataclass(frozen=True)
class Trial:
    """It holds no copy of the log, since all the trials are in memory together."""

    truth: GroundTruth
    #: Each test user's shortlist. That of a user without evidence is empty.
    block: Block
    examples: Examples
    reward: np.ndarray
    #: The recent best-sellers' lists at each look-back.
    best_sellers: dict[str, np.ndarray]

    @classmethod
    def of(cls, split: Split, signals: Signals, objective: Objective, k: int, most_users: int) -> "Trial | None":
        """None if no user has a shortlist."""
        signals = signals.but().fit(split.train)
        dominant = split.train.users.values[signals.is_dominant]
        test = split.test.take(~np.isin(split.test.user_idx, split.test.users.find(dominant)))
        if len(test) == 0:
            return None
        protocol = Protocol(
            Split(signals.crowd, test),
            k=k,
            max_users=most_users,
            seed=signals.seed,
            allow_seen=signals.allow_seen,
            window=signals.clock.window,
        )
        hidden = hidden_items(split.train.seen[protocol.users], signals.allow_seen)
        known = np.flatnonzero(signals.has_evidence(split.train.positives[protocol.users]))

        def shortlist(piece: slice) -> list[Candidates]:
            users, filters = protocol.users[known[piece]], Filters(hidden[known[piece]])
            return list(signals.candidates(users, signals.histories.of_users(users), filters))

        items, features = np.full((len(protocol.users), signals.shortlist), EMPTY, np.int32), None
        pieces = signals.pieces(len(known), Filters(hidden))
        for piece, found in zip(pieces, in_threads(shortlist, pieces, most=signals.most_threads()), strict=True):
            for rows, block, described in found:
                if features is None:
                    features = np.zeros((*items.shape, described.shape[2]), described.dtype)
                cells = known[piece][rows], slice(described.shape[1])
                items[cells], features[cells] = np.where(block.eligible, np.asarray(block.items), EMPTY), described
        if features is None:
            return None
        is_hit = protocol.hits(items)
        return cls(
            GroundTruth(*(getattr(protocol, field.name) for field in fields(GroundTruth))),
            Block(protocol.users, np.maximum(items, 0), items != EMPTY, is_hit),
            Examples(features, items != EMPTY, (is_hit / protocol.ideal_dcg()[:, None]).astype(np.float32)),
            rewards(signals, objective),
            lists_by_window(protocol, signals.clock.window),
        )

    @property
    def hits(self) -> int:
        return int(np.count_nonzero(self.examples.gains))
