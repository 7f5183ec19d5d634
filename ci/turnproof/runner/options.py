"""What to run. Each field is the option of `turnproof run` with the same name."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Options:
    """Whatever is left unset comes from the environment, and then from the project's settings."""

    targets: Sequence[str] = ()
    scenarios: Sequence[str] = ()
    tags: Sequence[str] = ()
    without_tags: Sequence[str] = ()
    agents: Sequence[str] = ()
    models: Sequence[str] = ()
    judge_model: str | None = None
    base_url: str | None = None
    contracts: Sequence[str] = ()
    arms: Sequence[str] = ()
    cases: Sequence[str] = ()
    repeat: int = 1
    max_repeat: int | None = None
    baseline: Path | None = None
    resume: Path | None = None
    matrix: bool = False
    entry: int | None = None
    shard: tuple[int, int] | None = None
    jobs: int | None = None
    timeout: float | None = None
    max_tokens: int | None = None
    max_cost: float | None = None
    fail_gate: bool = False
    no_sandbox: bool = False
    use_login: bool = False
    out: Path = Path(".artifacts")
