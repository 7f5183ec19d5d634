"""Turns a scenario file, and those that it extends, into a Scenario."""

import re
import runpy
from functools import cache
from pathlib import Path
from typing import Any

from turnproof.documents import Document, Location, suggestion
from turnproof.scenario.file import ScenarioFile, name_of
from turnproof.scenario.schema import Scenario
from turnproof.scenario.yaml_file import read_yaml

BUILT_IN = (Path(__file__).parents[1] / "suites").resolve()
SUFFIXES = (".yaml", ".yml")
_URL = re.compile("[^/]+:")  # as Git tells one from a path
MERGED_BY_KEY = ("values", "files", "gates", "fakes", "checks", "mutants", "variants", "harmless")


def load(path: Path, *, built: bool = True) -> ScenarioFile:
    """Unless the project is `built`, the files that its build may write need not exist."""
    path = path.resolve()
    return ScenarioFile.of(path, document_of(path, built=built))


def document_of(path: Path, *, built: bool = True) -> Document:
    """The file with those that it extends. It is not validated yet."""
    document = _extended(path, ())
    _gather_checks(document)
    _locate(document, built)
    return document


def _extended(path: Path, below: tuple[Path, ...]) -> Document:
    own = read_yaml(path)
    written = own.data.get("extends")
    if not isinstance(written, str):
        return _merged(Document({}, {}), own)
    if not written.endswith(SUFFIXES) and not (BUILT_IN / f"{written}.yaml").is_file():
        fix = suggestion(written, map(name_of, BUILT_IN.glob("*/*.yaml")))
        raise own.refusal(("extends",), f"no such built-in scenario.{fix} A file's name ends in .yaml.")
    target = written if written.endswith(SUFFIXES) else f"{BUILT_IN / written}.yaml"
    base = own.path(("extends",), target).resolve()
    if base in (chain := (*below, path)):
        circle = " -> ".join(file.name for file in (*chain, base))
        raise own.refusal(("extends",), f"these files extend each other: {circle}. Break the circle.")
    return _merged(_extended(base, chain), own)


def _merged(base: Document, own: Document) -> Document:
    """Own keys replace the base's, and `null` removes one. Some mappings are merged key by key."""
    data = dict(base.data)
    replaced: set[Location] = set()

    def overlay(target: dict[str, Any], location: Location, value: Any) -> None:
        key = str(location[-1])
        replaced.add(location)
        if value is not None:
            target[key] = value
        elif target.pop(key, None) is None and len(location) > 1:
            raise own.refusal(
                location, "this key has no value. Give it one, or check the next line's indentation."
            )

    for key, value in own.data.items():
        if key in MERGED_BY_KEY and isinstance(value, dict):
            data[key] = dict(inherited) if isinstance(inherited := data.get(key), dict) else {}
            for name, item in value.items():
                overlay(data[key], (key, name), item)
        elif value is None and key not in Scenario.model_fields:
            data[key] = value
        else:
            overlay(data, (key,), value)
    kept = {
        at: place for at, place in base.places.items() if at[:1] not in replaced and at[:2] not in replaced
    }
    return Document(data, kept | own.places)


def _gather_checks(document: Document) -> None:
    """Moves the checks of each turn to `checks`, with that `turn`. A name that is taken gets its number."""
    data = document.data
    for index, turn in enumerate(data["turns"] if isinstance(data.get("turns"), list) else ()):
        if not (isinstance(turn, dict) and "checks" in turn):
            continue
        own, checks, at = turn.pop("checks"), data.setdefault("checks", {}), ("turns", index, "checks")
        if not (isinstance(own, dict) and isinstance(checks, dict)):
            where = ("checks",) if isinstance(own, dict) else at
            raise document.refusal(where, "keys and values are needed here. Check the indentation.")
        for written, check in own.items():
            name = f"{written}#{index + 1}" if written in checks else written
            checks[name] = check | {"turn": index + 1} if isinstance(check, dict) else check
            inside = [(old, place) for old, place in document.places.items() if old[:4] == (*at, written)]
            document.places |= {("checks", name, *old[4:]): place for old, place in inside}


def _locate(document: Document, built: bool) -> None:
    """Makes each path absolute, while it is known which file wrote it, and finds each Python check."""
    data = document.data
    if isinstance(data.get("fixture"), str):
        data["fixture"] = document.path(("fixture",), data["fixture"])
    match data.get("cases"):
        case str(table) | {"file": str(table)}:
            data["cases"] = document.path(("cases",), table)
    match data.get("fixture"):
        case {"git": str(source)} if not _URL.match(source):
            data["fixture"]["git"] = str(document.path(("fixture", "git"), source))
    if isinstance(data.get("readable"), list):
        data["readable"] = [document.path(("readable",), str(path), built) for path in data["readable"]]
    sources: dict[Location, Any] = {(key,): data.get(key) for key in ("goal", "prompt")}
    for location, source in (sources | _entries(data, "values")).items():
        if isinstance(source, dict) and isinstance(source.get("file"), str):
            source["file"] = document.path((*location, "file"), source["file"], built)
    for location, check in _entries(data, "checks").items():
        if isinstance(check, dict) and "python" in check:
            check["python"] = _function(document, (*location, "python"), str(check["python"]))
        if isinstance(check, dict) and isinstance(check.get("overlay"), str):
            check["overlay"] = document.path((*location, "overlay"), check["overlay"])


def _entries(data: dict[str, Any], key: str) -> dict[Location, Any]:
    return (
        {(key, name): value for name, value in data[key].items()} if isinstance(data.get(key), dict) else {}
    )


def _function(document: Document, location: Location, written: str) -> Any:
    file, _, name = written.rpartition(":")
    if not file.endswith(".py"):
        raise document.refusal(
            location, "write a file and a function in it, such as `checks.py:stays_brief`."
        )
    path = document.path(location, file)
    try:
        names = _module(path, path.stat().st_mtime_ns)
    except (Exception, SystemExit) as error:
        raise document.refusal(location, f"{file} could not be imported: {error!r}.") from None
    if not callable(names.get(name)):
        raise document.refusal(location, f"{file} has no function of that name.")
    return names[name]


@cache
def _module(path: Path, modified: int) -> dict[str, Any]:
    return runpy.run_path(str(path))
