"""Reads a scenario's `cases`: a list of mappings, or a CSV or JSON Lines file."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from turnproof.documents import Document, Place, read_text
from turnproof.errors import UsageError
from turnproof.text import clean

MAX_CASES = 5_000
MAX_BYTES = 8 * 2**20
LONGEST_NAME = 100
_SEPARATORS = ",;\t|"

Row = tuple[Place, dict[str, Any]]


@dataclass(frozen=True)
class Case:
    name: str
    values: dict[str, str]
    place: Place

    def blamed(self, error: UsageError) -> UsageError:
        return UsageError(f"{error}\n{self.place.refusal((), f'That is in the case {self.name}.')}")


def read_cases(document: Document, known: Collection[str]) -> tuple[Case, ...]:
    """`known` are the names that the scenario uses. A column's heading may spell one in other capitals."""
    match written := document.data.get("cases"):
        case None:
            return ()
        case Path() if written.suffix.lower() in (".csv", ".tsv"):
            rows = _csv_rows(written, known)
        case Path() if written.suffix.lower() in (".jsonl", ".ndjson"):
            rows = _json_rows(written)
        case list():
            rows = ((document.place(("cases", index)), row) for index, row in enumerate(written))
        case _:
            raise document.refusal(("cases",), "give a list of mappings, or a .csv or .jsonl file.")
    cases: dict[str, Case] = {}
    for place, row in rows:
        case = _case(place, row)
        if (earlier := cases.setdefault(case.name, case)) is not case:
            raise place.refusal((), f"the case on line {earlier.place.line} has this name too. Rename one.")
        if len(cases) > MAX_CASES:
            raise place.refusal((), f"there are more cases than the limit of {MAX_CASES:,}.")
    if not cases:
        raise document.refusal(("cases",), "there is no case, so nothing would be run.")
    return tuple(cases.values())


def _case(place: Place, row: Any) -> Case:
    if not isinstance(row, dict):
        raise place.refusal((), "a case is a mapping, with a `name` and its values.")
    values = {}
    for field, value in row.items():
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", field):
            raise place.refusal((field,), "a field's name has only letters, digits and `_`. Rename it.")
        if isinstance(value, dict | list):
            raise place.refusal((field,), "a value is text. Put this one in quotes.")
        if value is not None:
            text = str(value).lower() if isinstance(value, bool) else str(value)
            values[field] = text.encode(errors="replace").decode()
    name = values.pop("name", "").strip()
    if not name or len(name) > LONGEST_NAME or name != clean(name) or "\n" in name:
        raise place.refusal((), f"a case needs a `name`: one line of at most {LONGEST_NAME} characters.")
    return Case(name, values, place)


def _json_rows(path: Path) -> Iterator[Row]:
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        place = Place(path, number)
        try:
            if line.strip():
                yield place, json.loads(line, parse_int=str, parse_float=str)
        except (ValueError, RecursionError) as error:
            why = getattr(error, "msg", "it is nested too deeply")
            raise place.refusal((), f"not valid JSON: {why}. Put each case on one line.") from None


def _csv_rows(path: Path, known: Collection[str]) -> Iterator[Row]:
    lines = io.StringIO(read_text(path, MAX_BYTES), newline=None).readlines()
    start, separator = _header_in(path, lines, known)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    place = Place(path, start + 1)
    try:
        header = [cell.strip() for cell in next(reader)]
        fields = [_field(heading, known) for heading in header]
        if twice := next((field for field in fields if field and fields.count(field) > 1), None):
            raise place.refusal((twice,), "two columns have this heading. Rename one.")
        place = Place(path, start + reader.line_num + 1)
        for row in reader:
            if any(cells := [cell.strip() for cell in row]) and cells != header:
                yield place, _by_field(place, fields, cells, separator)
            place = Place(path, start + reader.line_num + 1)
    except csv.Error as error:
        fix = "Close each quote, and write a quote inside one as two"
        fix = f"{fix}. For a cell that long, use JSON Lines" if "limit" in str(error) else fix
        raise place.refusal((), f"not valid CSV: {error}. {fix}.") from None


def _header_in(path: Path, lines: list[str], known: Collection[str]) -> tuple[int, str]:
    """The header's line and separator. A title above it may say `name` too, but has no known field."""
    headers = [
        (number, separator, sum(map(bool, cells)), any(_field(cell, known) in known for cell in cells))
        for number, line in enumerate(lines[:50])
        for separator in _SEPARATORS
        if "name" in (cells := [cell.strip().strip('"').strip().lower() for cell in line.split(separator)])
    ]
    if not headers:
        raise Place(path, 1).refusal((), "no header has a column `name`. Add one, with each case's name.")
    number, separator, *_ = min(
        headers, key=lambda header: (not header[3], header[2] == 1, header[0], -header[2])
    )
    return number, separator


def _field(heading: str, known: Collection[str]) -> str:
    field = re.sub(r"\A(?=\d)", "_", "_".join(re.findall(r"\w+", heading, re.ASCII))) or "_" * bool(heading)
    spellings = (name for name in ("name", *sorted(known)) if name.lower() == field.lower())
    return field if field in known else next(spellings, field)


def _by_field(place: Place, fields: list[str], cells: list[str], separator: str) -> dict[str, str]:
    named = {field: cell for field, cell in zip(fields, cells, strict=False) if field}
    if sum(map(bool, cells)) > sum(map(bool, named.values())):
        fix = f"Name its column, or put quotes round text that holds {separator!r}"
        raise place.refusal((), f"this row has a cell under no heading. {fix}.")
    if lacking := [field for field in fields[len(cells) :] if field]:
        fix = f"Write a {separator!r} before an empty cell too"
        raise place.refusal((), f"this row ends before the column {lacking[0]}. {fix}.")
    return named
