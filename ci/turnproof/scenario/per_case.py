"""Narrows a scenario's document to one case: its values come in, and what is for other cases goes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

from jinja2 import TemplateError

from turnproof.documents import Document, Location, suggestion
from turnproof.patterns import fits, well_formed
from turnproof.scenario import templates
from turnproof.scenario.cases import Case

_NAMED = ("checks", "mutants", "variants")
_OPPOSITES = (("yes", "no"), ("true", "false"))
_SCRIPTS = ("script", "judge_script")


def names_used(document: Document) -> set[str]:
    """Those that a case could give a value to."""
    values = document.data.get("values")
    names = set(values) if isinstance(values, dict) else set()
    names |= {field for _, wanted in _conditions(document) if isinstance(wanted, dict) for field in wanted}
    with suppress(TemplateError):  # It is refused later, with its line.
        names |= templates.names_in([value for key, value in document.data.items() if key != "cases"])
    return names


def require_sound_conditions(document: Document, cases: Sequence[Case]) -> None:
    """A condition that fits no case would drop its check in silence."""
    fields = {"name", *(field for case in cases for field in _fields(document, case))}
    for location, wanted in _conditions(document):
        if not cases:
            raise document.refusal(location, "this scenario has no `cases`.")
        if not isinstance(wanted, dict) or not wanted:
            raise document.refusal(location, "give fields and their values, such as `{kind: easy}`.")
        if field := min(wanted.keys() - fields, default=""):
            raise document.refusal(location, f"no case has the field {field}.{suggestion(field, fields)}")
        try:
            well_formed(list(wanted.values()))
        except ValueError as error:
            raise document.refusal(location, f"{error}.") from None
        for field, pair in product(wanted, _OPPOSITES):
            if str(wanted[field]).casefold() in pair:
                for case in cases:
                    if _fields(document, case).get(field, "").strip().casefold() not in ("", *pair):
                        raise case.place.refusal(
                            (field,), f"write {' or '.join(pair)} here, as the scenario does."
                        )
        if not any(_is_for(_fields(document, case), {"case": wanted}) for case in cases):
            raise document.refusal(location, "this fits no case. Check the value's spelling.")


def narrowed(document: Document, case: Case) -> Document:
    data = {key: value for key, value in document.data.items() if key != "cases"}
    places, fields = dict(document.places), _fields(document, case)
    if isinstance(defaults := data.get("values", {}), dict):
        own = {name: templates.Verbatim(text) for name, text in _given(case, defaults).items()}
        data["values"] = own | defaults | own  # First, since other values may use them.
    for key in _NAMED:
        if isinstance(entries := data.get(key), dict):
            data[key] = {name: _plain(entry) for name, entry in entries.items() if _is_for(fields, entry)}
    if isinstance(data.get("checks"), dict) and isinstance(data.get("mutants"), dict):
        dropped = document.data["checks"].keys() - data["checks"].keys()
        data["mutants"] = {
            name: mutant
            for name, mutant in data["mutants"].items()
            if not (isinstance(mutant, dict) and str(mutant.get("caught_by")) in dropped)
        }
    for key in _SCRIPTS:
        if isinstance(parts := data.get(key), list) and any(map(_has_a_condition, parts)):
            kept = _parts_for(fields, parts)
            data[key] = [_plain(parts[index]) for index in kept]
            places = {at: place for at, place in places.items() if at[:1] != (key,) or len(at) == 1}
            places |= {(key, new): document.place((key, old)) for new, old in enumerate(kept)}
    return Document(data, places)


def _parts_for(fields: dict[str, str], parts: list[Any]) -> list[int]:
    """Of the parts with one `when` and `turn`, the first that is for this case."""
    first: dict[object, int] = {}
    for index, part in enumerate(parts):
        if _is_for(fields, part):
            is_part = isinstance(part, dict) and "steps" in part
            first.setdefault(str([part.get("when"), part.get("turn")]) if is_part else index, index)
    return list(first.values())


def _fields(document: Document, case: Case) -> dict[str, str]:
    values = document.data.get("values")
    defaults = {name: str(text) for name, text in values.items()} if isinstance(values, dict) else {}
    return defaults | _given(case, defaults) | {"name": case.name}


def _given(case: Case, defaults: dict[str, Any]) -> dict[str, str]:
    """An empty field leaves the scenario's value of that name, if it has one."""
    return {name: text for name, text in case.values.items() if text or name not in defaults}


def _conditions(document: Document) -> Iterator[tuple[Location, Any]]:
    for key in (*_NAMED, *_SCRIPTS):
        written = document.data.get(key)
        if not isinstance(written, dict | list):
            continue
        for name, entry in written.items() if isinstance(written, dict) else enumerate(written):
            if _has_a_condition(entry):
                yield (key, name, "case"), entry["case"]


def _has_a_condition(entry: Any) -> bool:
    return isinstance(entry, dict) and "case" in entry


def _plain(entry: Any) -> Any:
    return {key: value for key, value in entry.items() if key != "case"} if _has_a_condition(entry) else entry


def _is_for(fields: dict[str, str], entry: Any) -> bool:
    wanted = entry["case"] if _has_a_condition(entry) else {}
    return all(_fits(field, fields.get(field, ""), pattern) for field, pattern in wanted.items())


def _fits(field: str, text: str, pattern: Any) -> bool:
    """A list means any of its items. Spreadsheets write TRUE for true, so capitals count only in a name."""
    match pattern:
        case list():
            return any(_fits(field, text, item) for item in pattern)
        case dict():
            return fits(text, pattern)
    wanted = "" if pattern is None else str(pattern)
    return text == wanted if field == "name" else text.strip().casefold() == wanted.casefold()
