import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import Fixed, interactions_of

import ppnw_lib as ppnw


@pytest.fixture
def saved(planted, tmp_path):
    path = tmp_path / "model.npz"
    ppnw.GMF(epochs=1, weighting=ppnw.PPNW(), progress=False).fit(planted.train).save(path)
    return path


def rewrite(path, edit):
    arrays = dict(np.load(path))
    text = edit(arrays["description"].tobytes().decode())
    np.savez(path, **arrays | {"description": np.frombuffer(text.encode(), np.uint8)})


@pytest.mark.parametrize("users", [[2**63 - 1, 2**63 - 2, 7], ["007", "7", "日本\x00"]])
def test_ids_and_settings_survive(tmp_path, users):
    model = ppnw.GMF(factors=3, weighting=ppnw.PPNW(alpha=2), progress=False)
    model.fit(interactions_of(dict(zip(users, ["ab", "bc", "cd"], strict=True)))).save(tmp_path / "any name")
    loaded = ppnw.load(tmp_path / "any name")
    assert loaded.spec() == model.spec()
    assert loaded.weighting_.gamma_ == model.weighting_.gamma_
    assert set(loaded.recommend()["user_id"]) == set(users)
    pd.testing.assert_frame_equal(loaded.recommend(), model.recommend(), check_exact=True)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:9000] + b"xx" + b[9002:]])
def test_a_damaged_file_is_refused_by_name(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ppnw.DataError, match=r"model\.npz is damaged"):
        ppnw.load(saved)


def test_a_newer_format_is_refused_by_name(saved):
    rewrite(saved, lambda text: json.dumps(json.loads(text) | {"format": 99}))
    with pytest.raises(ppnw.DataError, match=r"model\.npz has model format 99"):
        ppnw.load(saved)


@pytest.mark.parametrize("name", ["load_dataset", "DataError", "import_module"])
def test_only_the_librarys_settings_classes_can_be_named(saved, name):
    rewrite(saved, lambda text: text.replace("GMF", name))
    with pytest.raises(ppnw.DataError, match="not a PPNW model file"):
        ppnw.load(saved)


def test_a_pickled_array_is_never_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.savez(tmp_path / "model.npz", description=np.array([MakesFolder()]))
    with pytest.raises(ppnw.DataError):
        ppnw.load(tmp_path / "model.npz")
    assert not (tmp_path / "ran").exists()


def test_a_failed_save_keeps_the_old_file(saved, planted, monkeypatch):
    before, model = saved.read_bytes(), ppnw.load(saved)
    with pytest.raises(TypeError, match="outside the library"):
        Fixed(scores={}).fit(planted.train).save(saved)

    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("stored").glob("*.npz")), ids=lambda path: path.stem)
def test_stored_models_give_the_lists_they_gave_when_saved(path):
    expected = pd.read_csv(path.with_suffix(".csv"))
    pd.testing.assert_frame_equal(ppnw.load(path).recommend(k=2), expected, check_dtype=False, rtol=1e-3, atol=1e-5)
