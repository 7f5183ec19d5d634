"""Sets keys in a scenario file's text, and leaves every other line as the user wrote it."""

import io
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from ruamel.yaml import YAML

from turnproof.documents import read_text
from turnproof.scenario.file import ScenarioFile


def as_yaml(keys: Mapping[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 4096
    yaml.dump(dict(keys), text)
    return text.getvalue()


def with_keys(file: ScenarioFile, keys: Mapping[str, Any]) -> str:
    """A key that the file has is replaced where it stands, and any other is added at the end."""
    lines = read_text(file.path).rstrip("\n").split("\n")
    places = file.document.places
    starts = {
        place.line - 1: str(at[0]) for at, place in places.items() if len(at) == 1 and place.file == file.path
    }
    for start, end in reversed(list(pairwise([*sorted(starts), len(lines)]))):
        if (key := starts[start]) in keys:
            while not lines[end - 1].strip() or lines[end - 1].startswith("#"):
                end -= 1  # These introduce the next key.
            lines[start:end] = [as_yaml({key: keys[key]}).removesuffix("\n")]
    added = {key: value for key, value in keys.items() if key not in starts.values()}
    return "\n".join([*lines, as_yaml(added) if added else ""])
