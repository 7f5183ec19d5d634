"""The JSON Schema of one scenario file, which may leave keys to the file that it extends."""

from typing import Any

from turnproof.scenario.loading import MERGED_BY_KEY
from turnproof.scenario.schema import Scenario


def scenario_schema() -> dict[str, Any]:
    schema = Scenario.model_json_schema()
    del schema["required"]
    properties = schema["properties"]
    for key in MERGED_BY_KEY:
        entries = properties[key].get("patternProperties") or properties[key]
        for name in entries.keys() if entries is not properties[key] else ["additionalProperties"]:
            entries[name] = _removable(entries[name])
    schema["properties"] = {key: _removable(value) for key, value in properties.items()}
    return schema


def _removable(schema: dict[str, Any]) -> dict[str, Any]:
    described = {"description": schema["description"]} if "description" in schema else {}
    return {"anyOf": [schema, {"type": "null"}], **described}
