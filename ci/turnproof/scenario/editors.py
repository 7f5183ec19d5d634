"""The JSON Schema of one scenario file, which may leave keys to the file that it extends."""

from copy import deepcopy
from typing import Any

from turnproof.checks.kinds import KINDS
from turnproof.scenario.loading import MERGED_BY_KEY
from turnproof.scenario.schema import Mutant, Scenario, Variant

_CASE = {"type": "object", "description": "Only for the cases whose fields have these values"}


def scenario_schema() -> dict[str, Any]:
    schema = Scenario.model_json_schema()
    del schema["required"]
    properties, kinds = schema["properties"], schema["$defs"]
    # Loading has dealt with these keys before the models see a file.
    kinds["Turn"]["properties"]["checks"] = deepcopy(properties["checks"])
    for name in (*(kind.__name__ for kind in KINDS.values()), Mutant.__name__, Variant.__name__):
        kinds[name]["properties"]["case"] = _CASE
    for key in MERGED_BY_KEY:
        entries = properties[key].get("patternProperties") or properties[key]
        for name in entries.keys() if entries is not properties[key] else ["additionalProperties"]:
            entries[name] = _removable(entries[name])
    schema["properties"] = {key: _removable(value) for key, value in properties.items()}
    return schema


def _removable(schema: dict[str, Any]) -> dict[str, Any]:
    described = {"description": schema["description"]} if "description" in schema else {}
    return {"anyOf": [schema, {"type": "null"}], **described}
