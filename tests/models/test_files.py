import io
import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import lsscloud
from lsscloud import InputError
from lsscloud.errors import DestinationError
from tests.models.made_up import SMALL, table


@pytest.fixture(scope="module")
def forest():
    return lsscloud.fit(table(), **SMALL)


@pytest.fixture
def saved(forest, tmp_path):
    forest.save(tmp_path / "hills.model")
    return tmp_path / "hills.model"


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


@pytest.mark.parametrize("recipe", [SMALL, {"kind": "logistic"}, {"kind": "slope-relief"}])
def test_a_model_is_the_same_after_saving_or_pickling(recipe, tmp_path):
    rows = table().assign(relief=lambda rows: 50 + 9 * rows.noise)
    model = lsscloud.fit(rows, **recipe)
    model.save(tmp_path / "new" / "a.model")
    for copy in (
        lsscloud.open_model(tmp_path / "new" / "a.model"),
        pickle.loads(pickle.dumps(model)),
    ):
        np.testing.assert_array_equal(copy.predict(rows), model.predict(rows))
        assert copy.provenance() == model.provenance()
    refitted = lsscloud.fit(tmp_path / "new" / "a.samples.parquet", **recipe)
    np.testing.assert_array_equal(refitted.predict(rows), model.predict(rows))


def test_a_model_goes_to_a_bucket_and_back(forest, bucket):
    forest.save(f"{bucket}/models/a.model")
    assert lsscloud.open_model(f"{bucket}/models/a.model").digest == forest.digest
    with pytest.raises(DestinationError, match="--overwrite"):
        forest.save(f"{bucket}/models/a.model")


def test_a_saved_model_predicts_without_scikit_learn(forest, saved):
    script = (
        "import sys; sys.modules['sklearn'] = None; import lsscloud;"
        "print(lsscloud.open_model(sys.argv[1]).predict([[24, 0, 'chalk']])[0])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, saved])
    assert float(printed) == forest.predict({"slope": [24], "noise": [0], "rock": ["chalk"]})


def test_a_pickle_inside_or_instead_of_a_model_is_refused_unrun(saved, tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    rewrite(saved, "left.npy", lambda _: npy(np.array([Marker()])))
    (tmp_path / "b.pkl").write_bytes(pickle.dumps(Marker()))
    for path in saved, tmp_path / "b.pkl":
        with pytest.raises(InputError, match="damaged, or is not an lsscloud model"):
            lsscloud.open_model(path)
    assert not (tmp_path / "ran").exists()


def test_a_cut_or_flipped_file_is_refused_or_unchanged(forest, saved):
    whole, refused = saved.read_bytes(), 0
    for place in range(0, len(whole), len(whole) // 60):
        for content in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :],
        ):
            saved.write_bytes(content)
            try:
                assert lsscloud.open_model(saved).digest == forest.digest
            except InputError:
                refused += 1
    assert refused > 110


@pytest.mark.parametrize(
    ("member", "value", "message"),
    [
        ("right", 10**6, "do not form trees"),
        ("left", 0, "do not form trees"),
        ("variable", 3, "do not form trees"),
        ("starts", 1, "do not fit together"),
        ("threshold", 1.5, "digest"),
    ],
)
def test_edited_trees_never_reach_the_kernel(saved, member, value, message):
    def change(content):
        array = np.load(io.BytesIO(content))
        array[0] = value
        return npy(array)

    rewrite(saved, f"{member}.npy", change)
    with pytest.raises(InputError, match=message):
        lsscloud.open_model(saved)


def test_a_newer_format_and_a_missing_file_are_refused_by_name(saved):
    rewrite(saved, "model.json", lambda text: json.dumps(json.loads(text) | {"format_version": 3}))
    with pytest.raises(InputError, match=r"hills\.model has format version 3.*Upgrade"):
        lsscloud.open_model(saved)
    with pytest.raises(InputError, match="no model file at"):
        lsscloud.open_model(saved.with_name("other"))


def test_saving_replaces_only_a_model_and_only_when_asked(forest, saved):
    before = saved.read_bytes()
    with pytest.raises(DestinationError, match="--overwrite"):
        forest.save(saved)
    forest.save(saved, overwrite=True)
    assert saved.read_bytes() == before
    (dem := saved.with_name("dem.tif")).write_bytes(b"II*\0")
    with pytest.raises(DestinationError, match="not an lsscloud model"):
        forest.save(dem, overwrite=True)
    assert dem.read_bytes() == b"II*\0"
