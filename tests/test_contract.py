import pytest
import torch
from helpers import check_contract

import ppnw_lib as ppnw
from paper_settings import MODELS

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("kind", MODELS.values())
def test_every_model_keeps_the_contract(kind, device, planted, tmp_path):
    check_contract(kind(weighting=ppnw.PPNW(), device=device, progress=False), planted, tmp_path)


@pytest.mark.parametrize("kind", MODELS.values())
def test_every_model_takes_any_weighting_and_scores_pairs_as_it_ranks(kind, planted):
    class Doubled(ppnw.Weighting):
        def _fit(self, positives):
            pass

        def _weigh(self, users, items):
            return 1.0 + items[:, 1:] % 2

    scores = []
    for weighting in (None, ppnw.PPNWBatchNorm(), Doubled()):
        model = kind(epochs=2, weighting=weighting, progress=False).fit(planted.train)
        lists = model.recommend(k=3)
        assert model.score(lists["user_id"], lists["item_id"]) == pytest.approx(lists["score"], rel=1e-3, abs=1e-4)
        scores.append(lists["score"].sum())
    assert len(set(scores)) == 3


def test_the_torch_loop_keeps_the_contract_for_gmf(planted, tmp_path):
    check_contract(ppnw.GMF(optimizer="adam", progress=False), planted, tmp_path)


def test_allrank_keeps_the_contract(planted, tmp_path):
    check_contract(ppnw.GMF(loss=ppnw.AllRank(beta=0.9), epochs=100, progress=False), planted, tmp_path)


@pytest.mark.parametrize("variant", ["pop", "rr_acc"])
def test_five_d_keeps_the_contract(variant, planted, tmp_path):
    check_contract(ppnw.FiveD(ppnw.GMF(progress=False), variant=variant), planted, tmp_path)


def test_pra_keeps_the_contract(planted, tmp_path):
    # PRA swaps without regard to accuracy. With one alternative, two of the three best items stay.
    check_contract(ppnw.PRA(ppnw.GMF(progress=False), alternatives=1), planted, tmp_path, found=0.6)
