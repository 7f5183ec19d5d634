"""Sets keys in a scenario file's text, and leaves every other line as the user wrote it."""

import io
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML

from turnproof.scenario.document import read_text
from turnproof.scenario.loading import ScenarioFile


def as_yaml(keys: Mapping[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 4096
    yaml.dump(dict(keys), text)
    return text.getvalue()


def with_keys(file: ScenarioFile, keys: Mapping[str, Any]) -> str:
    lines = read_text(file.path).rstrip("\n").split("\n")
    places = file.document.places
    starts = {
        place.line - 1: at[0] for at, place in places.items() if len(at) == 1 and place.file == file.path
    }
    kept, dropping = [], False
    for number, line in enumerate(lines):
        dropping = starts[number] in keys if number in starts else dropping
        if not dropping or line.startswith("#"):
            kept.append(line)
    return "\n".join([*kept, as_yaml(keys)])
