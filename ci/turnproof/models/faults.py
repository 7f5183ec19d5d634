"""What a provider's refusal means: who is to blame, and whether to try again."""

import math
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from pydantic_core import to_json

from turnproof.errors import Fault
from turnproof.models.dialects.fields import Json

# Errors inside a 200 have no status of their own, only a code or a type.
_STATUSES = {
    "authentication_error": 401,
    "invalid_api_key": 401,
    "permission_error": 403,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "api_error": 500,
    "server_error": 500,
    "overloaded_error": 529,
    "server_is_overloaded": 529,
}


class Transient(Fault):
    """A transport fault, the only kind that is retried. `wait` is the seconds that the provider asked for."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__("provider", message)
        self.wait = wait


def refusal(status: int, body: Any, headers: Mapping[str, str]) -> Fault:
    """`body` is the response's JSON, or its text when it has none."""
    error = _error(body) or body
    said = error.get("message") or error.get("detail") if isinstance(error, dict) else error
    message = said if isinstance(said, str) else to_json(error).decode()
    if 300 <= status < 400:
        message = f"a redirect to {headers.get('location')}, which is never followed. Correct the base URL."
    message = f"The provider answered {status}: {message or 'no message'}"
    if status in (401, 403):
        return Fault("auth", message)
    if (status in (408, 429) or status >= 500) and b"insufficient_quota" not in to_json(body):
        return Transient(message, _seconds(headers.get("retry-after", "0")))
    return Fault("provider", message)


def raise_if_error(body: Json) -> None:
    """For a body or a stream's event that came with the status 200."""
    if error := _error(body):
        fields = error if isinstance(error, dict) else {}
        labels = [str(fields.get(key)) for key in ("code", "status", "type")]
        statuses = (int(label) if label.isdecimal() else _STATUSES.get(label, 0) for label in labels)
        raise refusal(next((status for status in statuses if 400 <= status < 600), 200), body, {})


def _error(body: Any) -> Any:
    match body:
        case {"error": error} if error:
            return error
        case {"response": dict(inner)} | {"choices": [dict(inner), *_]}:
            return _error(inner)
        case {"type": "error"} | {"object": "error"} | {"status": "failed"}:
            return body
        case {"finish_reason": "error" | "content_filter"}:
            return body
    return None


def _seconds(retry_after: str) -> float:
    try:
        date = parsedate_tz(retry_after)
        seconds = mktime_tz(date) - time.time() if date else float(retry_after)
    except (ValueError, OverflowError):
        return 0
    return max(0, seconds) if math.isfinite(seconds) else 0
