"""The examples of docs/extending.md and docs/interface.md, and the mistakes that are easy to make beside them."""

import re
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
import torch
from helpers import check_contract, frame_of
from scipy.sparse import csr_array

import ppnw_lib as ppnw
from extra_methods import InversePropensity, LightGCN, LightGraph
from ppnw_lib.settings import Settings


def run_examples(page, first=0, **names):
    text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL)[first:]:
        exec(code, names)
    return names


def test_the_manuals_methods_and_experiments(planted, tmp_path, monkeypatch):
    """Its first example belongs in paper_settings.py, and test_notebooks.py runs it there."""
    for name, value in {"OUTPUT": tmp_path / "output", "CACHE": tmp_path / "cache", "JOBS": 1}.items():
        monkeypatch.setenv(f"PPNW_{name}", str(value))
    page = run_examples("extending.md", first=1, __name__="cell")
    assert page["table"]["hr"][0] > 0.7
    assert page["table"]["long_tail_change_low"][1] > 0
    assert page["results"][1]["items"] < page["results"][10]["items"]
    for model in (page["CoOccurrence"](), page["TailBonus"](page["CoOccurrence"]())):
        check_contract(model, planted, tmp_path)


def test_inverse_propensity_weights_by_hand():
    train = ppnw.Interactions.from_frame(frame_of({1: "ab", 2: "a", 3: "a", 4: "a"}))
    # Propensities of 1 and 1/2 give weights of 1 and 2, whose mean over the five pairs is 6/5.
    weights = InversePropensity().fit(train).weights([1, 1, 1], ["a", "b", "new"], ["b", "a", "a"])
    assert weights == pytest.approx([5 / 6, 10 / 6, 10 / 6])


def test_lightgcn_is_the_mean_of_its_hops_in_scores_and_gradients():
    network = LightGraph(csr_array(np.float32([[1, 1], [1, 0]])), factors=3, layers=2)
    root = 0.5**0.5
    graph = torch.tensor([[0, 0, 0.5, root], [0, 0, root, 0], [0.5, root, 0, 0], [root, 0, 0, 0]])
    final = (torch.eye(4) + graph + graph @ graph) @ network.embeddings / 3
    expected, scores = final[:2] @ final[2:].T, network(torch.arange(2), torch.arange(2).expand(2, 2))
    gradients = [torch.autograd.grad(values[0, 1], network.embeddings)[0] for values in (scores, expected)]
    torch.testing.assert_close([scores, gradients[0]], [expected, gradients[1]], atol=1e-8, rtol=1e-4)


def test_lightgcn_keeps_the_contract(planted, tmp_path):
    check_contract(LightGCN(weighting=InversePropensity(), progress=False), planted, tmp_path)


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
