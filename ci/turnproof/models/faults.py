"""What a provider's refusal means: who is to blame, and whether to try again."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from pydantic_core import to_json

from turnproof.errors import Cause, Fault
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
_NO_CREDIT = re.compile(
    r"insufficient_quota|insufficient (credit|balance)|credit balance|spend(ing)?[_ ]limit|API usage limits"
    r"|billing_(error|hard_limit)",
    re.IGNORECASE,
)
_FLAGGED = re.compile(r"flagged|moderation|guardrail|content[_ ](policy|filter)|safety", re.IGNORECASE)
_OVERFLOW = re.compile(
    r"prompt is too long|request_too_large|context[_ ](length|window|size|limit)|input token count.*exceeds"
    r"|maximum prompt length",
    re.IGNORECASE,
)
_RETRY_DELAY = re.compile(r'"retryDelay":"([\d.]+)s"')
_FOR_THE_AGENT = re.compile(r"retry-after|x-should-retry|.*ratelimit|.*request-id")


class ProviderFault(Fault):
    """A request failed. An agent is given the `status`, `body` and `headers`, to act on as it would alone."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(cause, message)
        self.status = 502
        self.body: Any = None
        self.headers: dict[str, str] = {}


class Transient(ProviderFault):
    """The only kind that is retried. `wait` is the seconds that the provider asked for."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__("provider", message)
        self.wait = wait


class Unreachable(Transient):
    """No connection could be made."""


class Lasting(Fault):
    """A refused key or spent credit, which every later request would meet too."""


def refusal(status: int, body: Any, headers: Mapping[str, str]) -> Fault:
    """`body` is the response's JSON, or its text when it has none."""
    error = _error(body) or body
    said = error.get("message") or error.get("detail") if isinstance(error, dict) else error
    message = said if isinstance(said, str) else to_json(error).decode()
    if 300 <= status < 400:
        where = f"a redirect to {headers.get('location')}, which is never followed"
        return Fault("provider", f"The provider answered {status}: {where}. Correct the base URL.")
    message = f"The provider answered {status}: {message or 'no message'}"
    fault = _classified(status, message, to_json(body).decode(), headers)
    if isinstance(fault, ProviderFault):
        fault.status, fault.body = status, body
        fault.headers = {name: value for name, value in headers.items() if _FOR_THE_AGENT.match(name)}
    return fault


def _classified(status: int, message: str, body: str, headers: Mapping[str, str]) -> Fault:
    if status == 402 or _NO_CREDIT.search(body):
        return Lasting("provider", message)
    if status == 401 or (status == 403 and not _FLAGGED.search(body)):
        return Lasting("auth", message)
    passing = status in (408, 409, 429) or status >= 500
    if status != 429 and _OVERFLOW.search(body):
        return ProviderFault("limit", f"The conversation outgrew the model's context. {message}")
    if {"true": True, "false": False}.get(headers.get("x-should-retry", ""), passing):
        in_body = _RETRY_DELAY.search(body)
        wait = _seconds(headers.get("retry-after-ms", "0")) / 1000 or _seconds(
            headers.get("retry-after", "0")
        )
        return Transient(message, wait or _seconds(in_body[1] if in_body else "0"))
    return ProviderFault("provider", message)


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
        case {"incomplete_details": {"reason": "content_filter"} as details}:
            return details
        case [dict(inner)]:  # as Gemini wraps it
            return _error(inner)
    return None


def _seconds(retry_after: str) -> float:
    try:
        date = parsedate_tz(retry_after)
        seconds = mktime_tz(date) - time.time() if date else float(retry_after)
    except ValueError, OverflowError:
        return 0
    return max(0, seconds) if math.isfinite(seconds) else 0
