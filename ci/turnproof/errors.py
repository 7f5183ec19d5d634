"""Every way in which turnproof stops short, and the exit code of each."""

from enum import IntEnum
from os import PathLike
from typing import Literal

FailureCause = Literal["contract", "dependency", "timeout", "limit"]
ErrorCause = Literal[
    "auth",
    "provider",
    "unsupported",
    "agent",
    "judge",
    "budget",
    "invalid",
    "harness",
    "interrupted",
    "missing",
]
Cause = FailureCause | ErrorCause


class Exit(IntEnum):
    PASSED = 0
    FAILED = 1
    USAGE = 2
    ERROR = 3
    SIGNAL = 128  # plus the signal's number


class UsageError(Exception):
    """Bad usage or a bad file, found before any agent starts. The message says what to do next."""


class Fault(Exception):
    """Something ended an attempt or a run early. The cause says who is to blame."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause: Cause = cause


def newer_format(file: PathLike[str]) -> UsageError:
    return UsageError(f"{file} is in a newer format than this turnproof reads. Upgrade turnproof.")
