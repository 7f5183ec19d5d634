"""Reports trust the names of agents, models and cases. Those of a session are first made safe here."""

from dataclasses import replace

from turnproof.redaction.redact import Redactor
from turnproof.text import clip
from turnproof.trace import ModelResponded
from turnproof.transcripts.builder import UNKNOWN
from turnproof.transcripts.session import ImportedSession

LONGEST_NAME = 200


def with_safe_names(session: ImportedSession, redactor: Redactor) -> ImportedSession:
    models = {event.model for event in session.trace if isinstance(event, ModelResponded) and event.model}
    safe = {name: safe_name(name, redactor) for name in (*models, session.agent, session.model)}
    trace = [
        event.model_copy(update={"model": safe[event.model]})
        if isinstance(event, ModelResponded) and event.model and safe[event.model] != event.model
        else event
        for event in session.trace
    ]
    return replace(session, agent=safe[session.agent], model=safe[session.model], trace=trace)


def safe_name(name: str, redactor: Redactor) -> str:
    """Redacted, on one line, and short."""
    return clip(" ".join(redactor(name).split()), LONGEST_NAME) or UNKNOWN
