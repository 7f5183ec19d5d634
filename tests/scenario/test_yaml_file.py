import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnproof.errors import UsageError
from turnproof.scenario.yaml_file import read_yaml

TEXT = st.text(st.characters(categories=["L", "N", "P", "S"], include_characters=" \n\t"), max_size=8)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**20), 10**20) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT.filter("<<".__ne__), inner, max_size=3),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("yaml") / "a.yaml"

    def read(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_yaml(path).data

    return read


@given(data=DATA)
def test_json_is_read_as_json(read, data):
    assert read(json.dumps({"a": data}, ensure_ascii=False, indent=1)) == {"a": data}


@given(text=st.text("a1: \n-[]{},&*!|>?#%'\"<.\t", max_size=25))
def test_any_text_is_read_or_refused_with_a_line(read, text):
    try:
        assert isinstance(read(text), dict)
    except UsageError as refusal:
        assert str(refusal).split("a.yaml:")[1][0].isdigit()


@pytest.mark.parametrize("word", ["no", "on", "010", "1_000", "0x1F", "12:30", "2024-01-02", ".inf"])
def test_what_only_looks_like_a_number_or_a_boolean_stays_text(read, word):
    assert read(f"a: {word}") == read(f"%YAML 1.1\n---\na: {word}") == {"a": word}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(read, encoding):
    assert read("a: |\r\n  é\r\n  b\r\n", encoding) == {"a": "é\nb\n"}


def test_own_keys_beat_merged_ones(read):
    assert read("a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}")["b"] == {"x": 1, "y": 2}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a: 1\nb: 2\na: 3", ":3: a: this key is already on line 1"),
        ("a: !!python/object/apply:os.getcwd []", "tags are not supported"),
        ("a: {{ x }}", "Put quotes round"),
        ("a: 1\n---\nb: 2", ":2: not valid YAML"),
        ("- a", "must hold keys"),
        ("a: &a [*a]", "limit of 32 levels"),
        ("a: " + "[" * 600, "limit of 32 levels"),
        (BOMB, "limit of 20000 values"),
        ("#" * 300_000, "limit of 256 KiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused(read, text, complaint):
    with pytest.raises(UsageError, match=complaint):
        read(text)


@pytest.mark.parametrize(
    "text", ["a: wR8sD2fG6hJ0: b", "a: *wR8sD2fG6hJ0", "kL4zX9cV1bN5: 1\nkL4zX9cV1bN5: 2"]
)
def test_a_refusal_quotes_neither_the_line_nor_a_key_that_is_a_known_secret(tmp_path, monkeypatch, text):
    monkeypatch.setenv("SERVICE_TOKEN", "kL4zX9cV1bN5")
    (path := tmp_path / "case.yaml").write_text(text)
    with pytest.raises(UsageError, match=r"case\.yaml:\d") as refusal:
        read_yaml(path)
    assert "wR8s" not in str(refusal.value)
    assert "kL4z" not in str(refusal.value)
