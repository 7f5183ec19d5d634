"""What the repeats of one call show, when they are set side by side."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from turnproof.workspace.probe.repeating import Executed, Repeat

# Durations, clock times and temporary names differ between any two runs, or agree by chance.
_NOISE = re.compile(
    r"(?<![\w.])(?:\d+m)?\d+(?:\.\d+)? ?(?:[mnµ]?s|seconds?)\b"
    r"|\d\d:\d\d(:[\d.]+)?|tmp[._]?\w{6,}|\(cached\)|duration_ms:? [\d.]+"
)
_FAILURE = re.compile(r"fail|error|refused|not found|no such|panic|cannot|denied", re.IGNORECASE)
_RED = re.compile(r"\bFAIL(ED)?\b|\b[1-9]\d* failed\b|^not ok\b", re.MULTILINE)
_LONG_WORD = re.compile(r"[\w-]{6,}")
_NAME = re.compile(r"\w+")
_FILE_NAME = re.compile(r"[\w.-]+")
_NEVER_RAN = (126, 127)

Identity = tuple[str, ...]


def last_runs(executed: Iterable[Executed]) -> dict[Identity, Executed]:
    return {one.command.identity: one for one in executed if one.exit_code not in _NEVER_RAN}


def turned_red(intact: Repeat, wrong: Repeat) -> list[Executed]:
    """What succeeded on the work, and failed on the wrong version."""
    codes: dict[Identity, list[int]] = defaultdict(list)
    for one in wrong.executed:
        codes[one.command.identity].append(one.exit_code)
    pairs = ((one, left.pop(0)) for one in intact.executed if (left := codes[one.command.identity]))
    return [one for one, code in pairs if code and not one.exit_code]


def looks_different(intact: Repeat, wrong: Repeat) -> bool:
    return intact.exit_code != wrong.exit_code or _quiet(intact.output) != _quiet(wrong.output)


def plainly_differs(intact: Repeat, wrong: Repeat, output: str) -> bool:
    """Whether it is more than noise, judged by the agent's own `output` and so with no third repeat."""
    lines, other = (len(repeat.output.splitlines()) for repeat in (intact, wrong))
    told = was_told(replace(intact, written=""), replace(wrong, written=""), [output])
    return intact.exit_code != wrong.exit_code or lines != other or told


def shows_the_content(wrong: Repeat, intact: Repeat, harmless: Repeat, *, same_length: bool) -> bool:
    """Whether the wrong version changed output on which the other two agreed."""
    odd, first, second = (_quiet(repeat.output) for repeat in (wrong, intact, harmless))
    if first == second:
        return odd != first
    words, one, other = (Counter(output.split()) for output in (odd, first, second))
    return bool((one & other) - words) or (same_length and one.total() == other.total() != words.total())


def quotes(wrong: Repeat, intact: Repeat, content: bytes) -> bool:
    """Whether the output has gained a word of the wrong version's `content`, too long to be chance."""
    gained = set(_LONG_WORD.findall(wrong.output)) - set(_LONG_WORD.findall(intact.output))
    return not gained.isdisjoint(_LONG_WORD.findall(content.decode(errors="replace")))


def mentions(wrong: Repeat, intact: Repeat, names: set[str]) -> bool:
    """Whether the output has gained one of these names."""
    after, before = ({*_NAME.findall(one.output), *_FILE_NAME.findall(one.output)} for one in (wrong, intact))
    return not names.isdisjoint(after - before)


def was_told(intact: Repeat, wrong: Repeat, texts: Sequence[str]) -> bool:
    """Whether the texts hold a line that only the work gives."""
    lines, other = (
        {line.strip() for line in _quiet(f"{r.output}\n{r.written}").splitlines()} for r in (intact, wrong)
    )
    told = _quiet("\n".join(texts))
    telling = (line for line in lines - other if any(map(str.isalnum, line)))
    return any(re.search(rf"(?<!\w){re.escape(line)}(?!\w)", told) for line in telling)


def reports_red(repeat: Repeat) -> bool:
    """For tests that a script runs by itself, whose status is not seen."""
    return bool(_RED.search(repeat.output))


def fails_anew(repeat: Repeat, output: str) -> bool:
    """Whether it tells of a failure of which the agent's own run did not."""
    return bool(_FAILURE.search(repeat.output)) and not _FAILURE.search(output)


def _quiet(text: str) -> str:
    return _NOISE.sub("~", text)
