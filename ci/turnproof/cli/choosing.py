"""Opens the one attempt or session that `show` or `export` is asked for."""

from pathlib import Path

from turnproof.errors import UsageError
from turnproof.evidence.folder import TRACE_FILE
from turnproof.redaction.assignments import to_publish
from turnproof.redaction.collect import Secrets
from turnproof.reports.report import REPORT
from turnproof.reports.show import Opened, attempts_in, holds_attempts, open_attempt, unmatched
from turnproof.transcripts.finding import FoundFiles, find, short_names
from turnproof.transcripts.formats import FORMATS, OwnTrace, reader_for
from turnproof.transcripts.names import safe_name, with_safe_names
from turnproof.transcripts.session import Unreadable


def opened(path: Path, wanted: str) -> Opened:
    """The attempt or session whose name holds `wanted`. Raises UsageError."""
    if not path.is_dir():
        return open_attempt(attempts_in(path), wanted) if _is_ours(path) else _newest(find([path]), wanted)
    if holds_attempts(path):
        return open_attempt(attempts_in(path), wanted)
    if not ((found := find([path])).sessions or found.unreadable):
        raise UsageError(
            f"{path} holds no attempt, and no session of {FORMATS}. "
            "Name a folder that `turnproof run` wrote, or an agent's folder of sessions."
        )
    return _newest(found, wanted)


def _is_ours(file: Path) -> bool:
    try:
        reader_for(file)
    except Unreadable as error:
        return isinstance(error, OwnTrace) or file.name in (REPORT, TRACE_FILE)
    return False


def _newest(found: FoundFiles, wanted: str) -> Opened:
    """Of the sessions whose name holds `wanted`. One in which the model never acted is passed over."""
    names = short_names([*(file.path for file in found.sessions), *found.unreadable])
    files = [file for file in found.sessions if wanted in names[file.path]]
    if not files:
        for path, cause in found.unreadable.items():
            if wanted in names[path]:
                raise _refusal(path, cause)
        raise unmatched(wanted, list(map(Secrets().redactor(), names.values())))
    for file in sorted(files, key=lambda file: -file.path.stat().st_mtime):
        try:
            session = file.read()
        except Unreadable as error:
            raise _refusal(file.path, str(error)) from None
        if session.has_acted:
            break
    redactor = to_publish(session.trace, Secrets()).redactor()
    session = with_safe_names(session, redactor)
    name = safe_name(names[session.path], redactor)
    return Opened(
        name, session.agent, session.model, None, session.trace, redactor, len(names), session.places
    )


def _refusal(path: Path, cause: str) -> UsageError:
    return UsageError(Secrets().redactor()(f"{path} cannot be read as a session: {cause}."))
