"""The tool through the library, beside a transformer."""

from collections.abc import Iterator

import ppnw_lib as ppnw
from benchmarks.inputs import load
from benchmarks.peers import ask
from benchmarks.results import Measure
from benchmarks.timing import seconds


def tool(name: str) -> Iterator[Measure]:
    data, is_amazon = load(name), name.startswith("amazon")
    model = ppnw.NovelRecommender(attributes=name if is_amazon else (), progress=False)
    # The eSASRec benchmark's text says 64 factors. Its settings files say 256, which is slower still.
    peers = {"one epoch of SASRec": ask("RecTools", data, 64)} if is_amazon else {}
    yield Measure("Fit the tool and make all lists", seconds(lambda: model.fit(data).recommend()), peers=peers)
    yield Measure("The tool's list for one user", 1e3 * seconds(model.recommend, data.users.values[:1]), "ms")
