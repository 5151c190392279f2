import numpy as np
import pandas as pd
import pytest
import torch
from helpers import check_contract, interactions_of

import ppnw_lib as ppnw
from ppnw_lib._kernels.skip_gram import skip_gram_epoch
from ppnw_lib.data.reviews import without_rare
from ppnw_lib.experiments.keys import Reach
from ppnw_lib.unexpectedness.attributes import WithAttributes
from ppnw_lib.unexpectedness.network import random_walks, transitions

TRAIN = interactions_of({"u": "ab", "v": "b"})
GENRES = pd.DataFrame({"item_id": ["a", "b", "unseen"], "genre": [["jazz", "rock"], "rock", "folk"]})


def links(*frames):
    return WithAttributes(attributes=frames).links(TRAIN)


def test_lists_repeated_rows_and_an_index_give_the_same_links():
    repeated = pd.DataFrame({"item_id": [*"aaabb"], "genre": ["rock", "jazz", "rock", "rock", None]})
    for frame in (GENRES, repeated, repeated.set_index("item_id")):
        assert links(frame).item_entities.toarray().tolist() == [[1, 1], [0, 1]]


def test_equal_values_of_two_attributes_are_two_entities():
    found = links(pd.DataFrame({"item_id": ["a"], "city": [1]}), pd.DataFrame({"user_id": ["v"], "age": [1.0]}))
    assert found.item_entities.toarray().tolist() == [[1, 0], [0, 0]]
    assert found.user_entities.toarray().tolist() == [[0, 0], [0, 1]]


def test_an_attribute_of_an_interaction_counts_only_if_the_pair_is_in_training():
    found = links(pd.DataFrame({"user_id": ["u", "v"], "item_id": ["b", "a"], "trip": ["solo", "held out"]}))
    assert found.user_entities.toarray().tolist() == [[1], [0]]
    assert found.item_entities.toarray().tolist() == [[0], [1]]
    assert found.item_features.nnz == 0


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"sku": ["a"], "genre": ["x"]}), "needs user_id, item_id or both"),
        (pd.DataFrame({"item_id": ["a"]}), "at least one more column"),
        (pd.DataFrame({"item_id": ["a"], "friend_id": ["u"]}), "links two users"),
        (pd.DataFrame({"item_id": ["A1"], "genre": ["x"]}), "No item_id of the attribute 'genre'"),
    ],
)
def test_unusable_attributes_are_refused(frame, message):
    with pytest.raises(ppnw.DataError, match=message):
        links(frame)


def test_steps_follow_the_transition_coefficients():
    found = links(GENRES, pd.DataFrame({"user_id": ["u", "u", "u"], "friend_id": ["v", "u", "stranger"]}))
    steps = transitions(TRAIN.positives, found, user_item=1, user_user=3, user_entity=5, item_entity=2)
    expected = [  # u, v, a, b, jazz, rock
        [0, 3 / 4, 1 / 8, 1 / 8, 0, 0],
        [3 / 4, 0, 0, 1 / 4, 0, 0],
        [1 / 3, 0, 0, 0, 1 / 3, 1 / 3],
        [1 / 6, 1 / 6, 0, 0, 0, 2 / 3],
        [0, 0, 1, 0, 0, 0],
        [0, 0, 1 / 2, 1 / 2, 0, 0],
    ]
    assert steps.toarray() == pytest.approx(np.array(expected))

    walks = random_walks(steps, 500, 20, np.random.default_rng(0))
    assert np.bincount(walks[:, 0]).tolist() == [500] * 6
    taken = pd.crosstab(walks[:, :-1].ravel(), walks[:, 1:].ravel(), normalize="index").to_numpy()
    assert taken == pytest.approx(np.array(expected), abs=0.02)
    assert not taken[np.array(expected) == 0].any()


def test_a_coefficient_of_0_leaves_entities_unvisited():
    steps = transitions(TRAIN.positives, links(GENRES), user_item=1, user_user=1, user_entity=1, item_entity=0)
    assert random_walks(steps, 10, 10, np.random.default_rng(0)).max() == 3


def test_skip_gram_follows_the_gradient_of_its_loss():
    """One walk, 0 → 1, in which every negative is node 2. At a small rate the order of the steps does not matter."""
    rng, rate = np.random.default_rng(0), 1e-3
    start = rng.normal(size=(2, 3, 4)).astype(np.float32)
    trained, walk = start.copy(), np.array([[0, 1]], np.int32)
    skip_gram_epoch(*trained, walk, 1, np.array([2], np.int32), np.array([rate]), rng)

    parameters, log_sigmoid = torch.tensor(start, requires_grad=True), torch.nn.functional.logsigmoid
    products = parameters[0] @ parameters[1].T
    (log_sigmoid(products[[0, 1], [1, 0]]) + 5 * log_sigmoid(-products[:2, 2])).sum().backward()
    assert (trained - start) / rate == pytest.approx(parameters.grad.numpy(), abs=0.03)


def test_a_diverged_embedding_is_an_error(planted):
    with pytest.raises(FloatingPointError, match="Lower learning_rate"):
        ppnw.NetworkEmbedding(factors=4, learning_rate=1e6).fit(planted.train)


def test_the_embedding_keeps_the_contract_with_frames_of_attributes(planted, tmp_path):
    items = planted.train.items.values
    clubs = pd.DataFrame({"item_id": items, "club": [item[1] for item in items]})
    check_contract(ppnw.NetworkEmbedding(attributes=clubs, factors=16, walks=10), planted, tmp_path)


def test_attributes_bring_together_items_that_share_no_user():
    train = interactions_of({user: [f"i{user}"] for user in range(90)})
    shelves = pd.DataFrame({"item_id": train.items.values, "shelf": np.arange(90) % 3})
    embedding = ppnw.NetworkEmbedding(attributes=shelves, factors=16).fit(train)
    unexpectedness = embedding.unexpectedness([0] * 90, train.items.values)
    assert (unexpectedness[0], unexpectedness.max()) == pytest.approx((0, 1))
    assert unexpectedness[::3].mean() < 0.8 * unexpectedness[1::3].mean()


def test_frames_are_copied_and_a_results_key_follows_their_content():
    frame = GENRES.copy()
    embedding = ppnw.NetworkEmbedding(attributes=frame)
    before = Reach(embedding).description
    frame.loc[1, "genre"] = "pop"
    assert Reach(embedding.but()).description == before != Reach(ppnw.NetworkEmbedding(attributes=frame)).description


def test_the_sample_has_genres_and_years(sample):
    features = WithAttributes(attributes="movielens-small").links(sample).item_features
    assert features[sample.items.require([1])].sum() == 6  # Toy Story: five genres and 1995.
    with pytest.raises(ppnw.DataError, match="have attributes"):
        ppnw.load_attributes("citeulike-a")


def test_rare_users_and_items_are_dropped():
    core = dict.fromkeys(range(5), "abcde")
    kept = without_rare(interactions_of(core | {0: "abcdez", 9: "ab"}))
    assert kept.fingerprint == interactions_of(core).fingerprint


@pytest.mark.parametrize("file", ["yelp/user_business.dat", "tripadvisor/Travel_TripAdvisor_v2.zip"])
def test_a_wrong_review_file_is_named_with_its_address(file, tmp_path, monkeypatch):
    monkeypatch.setenv("PPNW_DATA", str(tmp_path))
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text("1\t2\t5\n")
    with pytest.raises(ppnw.DataError, match=r"(?s)not the expected file.*https://.*save it as"):
        ppnw.load_dataset(file.partition("/")[0])
