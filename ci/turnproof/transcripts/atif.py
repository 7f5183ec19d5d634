"""Reads ATIF, the Agent Trajectory Interchange Format of the Harbor project, in any version 1."""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from turnproof import trace as t
from turnproof.agents.process.driver import text_of
from turnproof.documents import Place
from turnproof.records import MALFORMED, load_json
from turnproof.transcripts.builder import MAIN, SUBAGENTS_MISSING, TraceBuilder
from turnproof.transcripts.lines import Json, seconds
from turnproof.transcripts.other_tools import as_likely_meant, may_run_or_edit
from turnproof.transcripts.session import ImportedSession, NotASession, Unreadable
from turnproof.verdict import Usage

LARGEST = 256 * 2**20
OURS = "turnproof"
"""The key in `extra` under which `export` keeps what ATIF has no field for."""
_AGENTS = {"claude-code": "claude"}
_REFERENCE = re.compile(rb'"(?:trajectory_path|continued_trajectory_ref)"\s*:\s*"([^"\\]+)"')
_EXIT_CODE = re.compile(
    r"(?:^Exit code:? |^Process exited with code |^Command exited with code "
    r"|<returncode>|finished with exit code )(-?\d+)",
    re.MULTILINE,
)
_ERROR = re.compile(r"<tool_use_error>|\[error\] tool reported failure")


def load(path: Path) -> Json:
    """Raises NotASession for any other JSON, and ValueError if it is not JSON."""
    if path.stat().st_size > LARGEST:
        raise Unreadable(f"it is not JSON lines, and as one document it is over {LARGEST >> 20} MiB")
    document = load_json(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    if not is_trajectory(document):
        raise NotASession("it is JSON, but not ATIF")
    version = str(document.get("schema_version") or "ATIF-v1.")
    if not re.fullmatch(r"ATIF-v1\.\d*", version):
        raise Unreadable("its schema_version is not one of ATIF v1. Upgrade turnproof")
    trajectory: Json = document
    return trajectory


def is_trajectory(document: object) -> bool:
    return isinstance(document, dict) and (
        str(document.get("schema_version")).startswith("ATIF") or document.keys() >= {"agent", "steps"}
    )


def referred_files(path: Path) -> list[Path]:
    """Those of its subagents and continuations, and of theirs. Only files under its own folder are read."""
    files, folder = [path.resolve()], path.resolve().parent
    for file in files:
        for name in _REFERENCE.findall(file.read_bytes()):
            with suppress(OSError, ValueError):
                other = (file.parent / name.decode()).resolve()
                if other.is_relative_to(folder) and other.is_file() and other not in files:
                    files.append(other)
    return files[1:]


class AtifReader:
    """Reads one trajectory. `parts` are the files that it may refer to."""

    def __init__(self, path: Path, parts: Sequence[Path]) -> None:
        self._path, self._unread = path, set(parts)
        self._document = load(path)
        self._subagents = 0
        self._is_ours = isinstance(extra := self._document.get("extra"), dict) and OURS in extra
        agent = self._document.get("agent")
        if not (isinstance(agent, dict) and isinstance(name := agent.get("name"), str)):
            raise Unreadable("it is ATIF with no `agent.name`")
        self._trace = TraceBuilder(path, _AGENTS.get(name, name))
        self._trace.version = str(agent.get("version") or "")

    def read(self) -> ImportedSession:
        try:
            self._trace.workspace = _workspace(self._document)
            self._trajectory(self._document, self._path, MAIN)
            for gap, why in _ours(self._document).get("gaps", {}).items():
                self._trace.lacks(gap if gap in get_args(t.Gap) else "lines", str(why))
        except MALFORMED:
            raise Unreadable("it is ATIF, but its `steps` or its `extra` are malformed") from None
        return self._trace.finish(may_be_cut=False)

    def _trajectory(self, document: Json, file: Path, key: str) -> None:
        trace, steps = self._trace, list(document["steps"])
        embedded = {own.get("trajectory_id"): own for own in document.get("subagent_trajectories") or ()}
        for number, step in enumerate(steps, 1):
            try:
                trace.move(seconds(step.get("timestamp")), Place(file, 0))
                self._step(step, document["agent"].get("model_name"), key)
                for reference in _references(step):
                    self._subagent(embedded.pop(reference.get("trajectory_id"), None), reference, file)
                self._observed(step, key, is_last=number == len(steps))
            except MALFORMED:
                trace.lacks("lines", f"Step {number} of {file.name} is damaged: it is not shaped as in ATIF.")
        if _hides_its_calls(steps):
            trace.lacks(
                "lines", "The trajectory has results but no `tool_calls`, so its calls are not known."
            )
        for own in embedded.values():
            self._subagent(own, {}, file)
        if (totals := document.get("final_metrics")) and not any(step.get("metrics") for step in steps):
            self._spent({name.removeprefix("total_"): count for name, count in totals.items()}, key)
        if continued := document.get("continued_trajectory_ref"):
            if other := self._other(file, continued):
                self._trajectory(*other, key)
            else:
                trace.lacks("end", "The trajectory goes on in a file that is not here.")

    def _subagent(self, document: Json | None, reference: Json, file: Path) -> None:
        if found := (document, file) if document else self._other(file, reference.get("trajectory_path")):
            self._subagents += 1
            self._trajectory(*found, f"subagent {self._subagents}")
        else:
            self._trace.lacks("subagents", SUBAGENTS_MISSING)

    def _other(self, file: Path, name: str | None) -> tuple[Json, Path] | None:
        if name and (other := (file.parent / name).resolve()) in self._unread:
            self._unread.remove(other)
            with suppress(Unreadable, ValueError):
                return load(other), other
        return None

    def _step(self, step: Json, model: str | None, key: str) -> None:
        trace, text, ours = self._trace, text_of(step["message"]), _ours(step)
        if step["source"] == "user" and ours.get("steers"):
            trace.ended("interrupted", key)
            trace.steered(text, key)
        elif step["source"] == "user":
            trace.prompted(text, key)
        elif step["source"] == "system":
            if ours.get("trigger") in get_args(t.Trigger):
                trace.woken(ours["trigger"], key)
            elif "context_management" in (step.get("extra") or ()) or re.search(
                "summariz|compact", text[:100]
            ):
                trace.compacted(key)
        elif step["source"] != "agent":
            raise ValueError(step["source"])
        else:
            trace.step(step.get("model_name") or model, key).stop = str(ours.get("stop", ""))
            self._spent(step.get("metrics") or {}, key)
            trace.said(text, key)
            for call in step.get("tool_calls") or ():
                id, name, arguments = call["tool_call_id"], call["function_name"], call["arguments"]
                if self._is_ours:
                    own = _ours(call)
                    trace.called_canonically(
                        own.get("native", name), [(id, name, arguments)], key, "fake" in own
                    )
                else:
                    tool, given = as_likely_meant(name, arguments)
                    if may_run_or_edit(trace.called(id, tool, given, key, native=name)[0].tool, arguments):
                        trace.lacks("tools", f"What the tool {name} ran or changed is not understood.")

    def _spent(self, metrics: Json, key: str) -> None:
        if not (step := self._trace.latest_step(key)):
            return
        if metrics.get("prompt_tokens") is not None or metrics.get("completion_tokens") is not None:
            extra = metrics.get("extra") or {}
            step.usage = Usage(
                input=metrics.get("prompt_tokens") or 0,
                output=metrics.get("completion_tokens") or 0,
                cached=metrics.get("cached_tokens") or 0,
                cache_writes=extra.get("cache_creation_input_tokens") or 0,
                reasoning=extra.get("reasoning_tokens") or 0,
            )
        step.cost = None if metrics.get("cost_usd") is None else float(metrics["cost_usd"])

    def _observed(self, step: Json, key: str, *, is_last: bool) -> None:
        trace, calls = self._trace, [call["tool_call_id"] for call in step.get("tool_calls") or ()]
        for call, result in _paired(calls, _results(step)):
            output, ours = text_of(result.get("content")), _ours(result)
            extra = (step.get("extra") or {} if len(calls) == 1 else {}) | (result.get("extra") or {})
            ok = None if "assumed" in ours else _outcome(extra, output)
            trace.returned(call, ok, output, key, late="late" in ours)
        if not (is_last or self._is_ours):  # The agent went on, so these ended somehow.
            for call in (call for call in calls if trace.is_open(call, key)):
                trace.lacks("outputs", "The trajectory has no result for some calls.")
                trace.returned(call, None, "", key)
        if _ours(step).get("outcome") in get_args(t.RunOutcome):
            trace.ended(_ours(step)["outcome"], key)
        elif step["source"] == "agent" and not any(trace.is_open(call, key) for call in calls):
            trace.ended("completed", key)


def _ours(record: Json) -> Json:
    kept: Json = (record.get("extra") or {}).get(OURS) or {}
    return kept


def _workspace(document: Json) -> str:
    extra = document["agent"].get("extra") or {}
    return str(extra.get("cwd") or next(iter(extra.get("cwds") or ()), ""))


def _results(step: Json) -> list[Json]:
    return list((step.get("observation") or {}).get("results") or ())


def _hides_its_calls(steps: list[Json]) -> bool:
    """Some agents write their commands in their prose."""
    own = [step for step in steps if isinstance(step, dict) and step.get("source") == "agent"]
    has_results = any(result.get("content") for step in own for result in _results(step))
    return has_results and not any(step.get("tool_calls") for step in own)


def _references(step: Json) -> list[Json]:
    return [
        reference for result in _results(step) for reference in result.get("subagent_trajectory_ref") or ()
    ]


def _paired(calls: list[str], results: list[Json]) -> Iterator[tuple[str, Json]]:
    """Results that name no call go to the other calls in order. If their numbers differ, those share them."""
    named = {result.get("source_call_id"): result for result in results}
    yield from ((call, named[call]) for call in calls if call in named)
    others = [call for call in calls if call not in named]
    unnamed = [
        result
        for result in results
        if not result.get("source_call_id")
        and ("content" in result or "subagent_trajectory_ref" not in result)
    ]
    if len(unnamed) == len(others):
        yield from zip(others, unnamed, strict=True)
    elif unnamed:
        shared = {"content": "\n".join(text_of(result.get("content")) for result in unnamed)}
        yield from ((call, shared) for call in others)


def _outcome(extra: dict[str, Any], output: str) -> bool | None:
    """ATIF has no field for a failed call. Its writers use `extra`, or leave an exit code in the text."""
    for name in ("is_error", "isError", "tool_result_is_error", "exit_code", "returncode"):
        if isinstance(extra.get(name), int):
            return not extra[name]
    for name in ("ok", "success"):
        if isinstance(extra.get(name), bool):
            return bool(extra[name])
    if found := _EXIT_CODE.search(output):
        return int(found[1]) == 0
    return False if _ERROR.search(output) else None
