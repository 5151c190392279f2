"""The examples of docs/extending.md and docs/interface.md, and the mistakes that are easy to make beside them."""

import re
from pathlib import Path
from typing import Literal

import pytest
import torch
from helpers import check_contract, frame_of

import ppnw_lib as ppnw
from ppnw_lib.data.datasets import LOADERS
from ppnw_lib.experiments.cache import Cache
from ppnw_lib.experiments.runs import Run
from ppnw_lib.settings import Settings


def run_examples(page, **names):
    text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, names)
    return names


@pytest.fixture(scope="module")
def page():
    return run_examples("extending.md", __name__="cell")


def test_the_compared_models_are_accurate(page):
    assert (page["table"]["hr"] > 0.7).to_dict() == {"weighted": True, "mine": True}


def test_the_weighting_takes_any_item_id(page, planted):
    weighting, item = page["PopularNegatives"]().fit(planted.train), planted.train.items.values[0]
    known, absent = weighting.weights(["u0", "u0"], [item, item], [item, "new"])
    assert known / absent == pytest.approx(planted.train.positives[:, [0]].sum() ** 0.25)


def test_the_models_and_the_reranker_keep_the_contract(page, planted, tmp_path):
    metric = page["Metric"](weighting=page["PopularNegatives"](), progress=False)
    for model in (page["CoOccurrence"](), metric, page["TailBonus"](metric)):
        check_contract(model, planted, tmp_path)
    lists = metric.recommend(k=3)
    assert metric.score(lists["user_id"], lists["item_id"]) == pytest.approx(lists["score"], abs=1e-4)


def test_the_dataset_and_a_model_from_a_cell_make_a_run(page, planted, tmp_path, monkeypatch):
    (tmp_path / "shop").mkdir()
    clicks = planted.train.to_frame().rename(columns={"user_id": "customer", "item_id": "sku"})
    clicks.to_csv(tmp_path / "shop" / "clicks.csv", index=False)
    monkeypatch.setenv("PPNW_DATA", str(tmp_path))
    assert page["SHOP"].path.exists(), "it would be downloaded"
    monkeypatch.setitem(LOADERS, "shop", page["load_shop"])
    run = Run(dataset="shop", model=page["CoOccurrence"](), sampled_negatives=50)
    assert run.compute(Cache(tmp_path / "cache"))["hr"] > 0.9


def test_the_weights_fit_a_loop_of_your_own():
    pairs = {"train_users": torch.tensor([0, 0, 1, 1, 2]), "train_items": torch.tensor([0, 1, 0, 2, 0])}
    step = {"users": torch.tensor([0, 2]), "positives": torch.tensor([1, 0]), "negatives": torch.tensor([2, 1])}
    scores = {"positive_scores": torch.zeros(2, requires_grad=True), "negative_scores": torch.zeros(2)}
    run_examples("interface.md", ppnw=ppnw, torch=torch, **pairs, **step, **scores)["loss"].backward()
    # The first triple's items are equally popular. The second's negative is the more novel, so it weighs less.
    first, second = -4 * scores["positive_scores"].grad
    assert first == pytest.approx(1)
    assert 0 <= second < 1


def test_a_new_default_without_a_type_is_refused():
    with pytest.raises(TypeError, match="default for epochs needs a type"):

        class Brief(ppnw.GMF):
            epochs = 1


def test_a_setting_may_be_one_of_some_numbers():
    class Hops(Settings):
        count: Literal[1, 2] = 1

    assert Hops(count=2).count == 2
    with pytest.raises(ValueError, match="count must be 1 or 2; got 3"):
        Hops(count=3)


def test_weights_of_the_wrong_shape_are_refused():
    class Transposed(ppnw.Weighting):
        def _fit(self, positives):
            pass

        def _weigh(self, users, items):
            return items[:, 1:].T.float()

    train = ppnw.Interactions.from_frame(frame_of({1: "ab", 2: "c"}))
    with pytest.raises(ValueError, match=r"in shape \(3, 6\); got \(6, 3\)"):
        ppnw.GMF(weighting=Transposed(), progress=False).fit(train)
