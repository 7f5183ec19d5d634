"""Every version of every prompt, so that a change is deliberate and a stored prompt can be recognised."""

import difflib
import json
from pathlib import Path

from turnproof.errors import UsageError
from turnproof.prompts.render import FOLDER
from turnproof.records import MALFORMED

FORMAT = 1
LEDGER = "ledger.json"
SUFFIXES = (".txt", ".md")
RECORD = "turnproof contracts --record"


def versions(name: str) -> list[str]:
    """The texts that a shipped prompt has had, oldest first."""
    return _read(FOLDER).get(name, [])


def check(folder: Path = FOLDER) -> list[str]:
    """One problem, with its diff, for each prompt whose text is not its latest recorded version."""
    ledger = _read(folder)
    problems = []
    for name, current in _changed(folder, ledger).items():
        recorded = ledger.get(name, [])
        diff = difflib.unified_diff(
            recorded[-1].splitlines() if recorded else [],
            current.splitlines(),
            f"{name}, version {len(recorded)}" if recorded else "nothing recorded",
            f"{name}, now",
            lineterm="",
        )
        heading = f"The prompt `{name}` differs from the ledger. If that is intended, run `{RECORD}`."
        problems.append("\n".join([heading, *diff]))
    return problems


def record(folder: Path = FOLDER) -> list[str]:
    """Add a version for each prompt that has changed, and return their names."""
    ledger = _read(folder)
    changed = _changed(folder, ledger)
    for name, current in changed.items():
        ledger.setdefault(name, []).append(current)
    if changed:
        # Stored as lines, so that a review of the ledger can be read.
        prompts = {name: [text.split("\n") for text in texts] for name, texts in sorted(ledger.items())}
        document = json.dumps({"format": FORMAT, "prompts": prompts}, indent=2, ensure_ascii=False)
        (folder / LEDGER).write_text(document + "\n", encoding="utf-8")
    return list(changed)


def _changed(folder: Path, ledger: dict[str, list[str]]) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.suffix in SUFFIXES and path.is_file())
    if not files:
        raise UsageError(f"{folder} holds no {' or '.join(SUFFIXES)} file. Set `prompts` to one that does.")
    # A prompt that has been removed counts as one that has been emptied.
    texts = dict.fromkeys(ledger, "")
    for path in files:
        name = str(path.relative_to(folder)).removesuffix(".txt")
        texts[name] = path.read_text(encoding="utf-8", errors="replace").rstrip()
    return {name: text for name, text in texts.items() if ledger.get(name, [])[-1:] != [text]}


def _read(folder: Path) -> dict[str, list[str]]:
    path = folder / LEDGER
    if not path.exists():
        return {}
    try:
        document = json.loads(path.read_bytes())
        if document["format"] > FORMAT:
            raise UsageError(f"{path} has format {document['format']}, which is newer. Upgrade turnproof.")
        return {name: ["\n".join(lines) for lines in texts] for name, texts in document["prompts"].items()}
    except MALFORMED as error:
        raise UsageError(f"{path} is not a prompt ledger ({error}). Restore it from Git.") from None
