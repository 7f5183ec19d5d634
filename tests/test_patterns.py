import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnproof.checks.globs import covers, inside_workspace
from turnproof.patterns import fits, value_at

KEYS = st.text("abc", min_size=1, max_size=2)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(JSON)
def test_a_value_fits_itself_and_a_mapping_may_have_more_keys(value):
    assert fits({"a": value, "b": 1}, {"a": value})
    assert not fits({"b": value}, {"a": value})
    assert not fits([value, value], [value])


@given(st.text(), st.text(min_size=1))
def test_contains_is_matches_with_the_text_escaped(text, part):
    for value in (text, text + part, [text, part]):
        assert fits(value, {"contains": part}) == fits(value, {"matches": re.escape(part)})
    assert fits(text + part, {"contains": part})


@pytest.mark.parametrize(("value", "fitting"), [(1, True), ("1", True), (True, False), ("01", False)])
def test_an_id_may_be_a_number_but_not_a_boolean(value, fitting):
    assert fits(value, "1") == fits(value, 1) == fitting


@given(st.lists(KEYS, max_size=4), JSON)
def test_a_dotted_path_finds_what_was_put_there(keys, value):
    document = value
    for key in reversed(keys):
        document = {key: [document]}
    assert value_at(document, ".".join(f"{key}.0" for key in keys)) == value


@given(st.lists(st.sampled_from(["a", "..", ".", "", "~"]), max_size=5).map("/".join))
def test_an_accepted_path_stays_in_the_workspace(path):
    try:
        parts = inside_workspace(path).split("/")
    except ValueError:
        assert not re.fullmatch(r"a(/a)*", path)
    else:
        assert not {"", ".", ".."} & set(parts)


def test_a_name_with_brackets_covers_itself():
    assert covers("pages/[id].js", "pages/[id].js")


@pytest.mark.parametrize(
    "path", ["a/b/x.lock", "b/x.lock", "b/c/x.lock", "a/a/b/c/c/x.lock", "b/x.lock/inner"]
)
def test_each_double_star_may_be_empty_by_itself(path):
    assert covers("**/b/**/x.lock", path)
    assert not covers("**/c/**/b/x.lock", path)


@given(st.lists(st.tuples(KEYS, st.sampled_from(["kept", "dropped", "added"])), max_size=6), KEYS)
def test_a_double_star_stands_for_any_folders_or_none(folders, name):
    path = "".join(f"{folder}/" for folder, how in folders if how != "added") + name
    glob = "".join(f"{folder}/" if how == "kept" else "**/" for folder, how in folders) + name
    assert covers(glob, path)
    assert not covers(f"{glob}.x", path)
