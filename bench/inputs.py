"""Inputs of any size, grown from what the product itself writes."""

import json
import shutil
from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path

import entrants
from jobs import Job, printing
from rig import TURNPROOF, Rig, model_server
from turnproof import trace
from turnproof.evidence.folder import TRACE_FILE, VERDICT_FILE
from turnproof.evidence.saved import read_trace
from turnproof.redaction.redact import Redactor
from turnproof.reports.output import Output
from turnproof.verdict import Plan, Planned, Verdict

INIT = Job("init", [TURNPROOF, "init"], printing("turnproof.toml"))
SHARDS = 10


def project(rig: Rig, scenarios: int) -> Path:
    folder = rig.once(INIT)
    (first,) = folder.glob("scenarios/*.yaml")
    for number in range(1, scenarios):
        first.with_stem(f"{first.stem}-{number}").write_text(f"{first.read_text()}\ntags: [copy-{number}]\n")
    return folder


def evidence(rig: Rig) -> Path:
    """The folder of one attempt that passed the receipt job."""
    with model_server() as server:
        report = entrants.report_of(rig.once(entrants.turnproof(server, 1, 1)))
    return Path(json.loads(report.read_text())["attempts"][0]["evidenceDir"])


def verdict(kept: Path) -> Verdict:
    return Verdict.model_validate_json((kept / VERDICT_FILE).read_bytes())


def steps(secrets: Sequence[str] = ()) -> Iterator[trace.Event]:
    """An agent that reads one file after another, without end. Each holds one of the secrets."""
    for number in count():
        call, secret = f"read_{number}", secrets[number % len(secrets)] if secrets else ""
        output = f"Note {number} says {secret}\n" + f"and then line {number} goes on about the build.\n" * 5
        yield trace.ModelRequested(thread="1")
        yield trace.ModelResponded(thread="1", calls=(call,))
        yield trace.StepStarted(thread="1")
        yield trace.ToolCalled(
            thread="1", call=call, tool="read", native="read", arguments={"path": "receipt.txt"}
        )
        yield trace.ToolReturned(thread="1", call=call, ok=True, output=output)


def long_trace(kept: Path, length: int, secrets: Sequence[str] = ()) -> list[trace.Event]:
    """The attempt, with whole steps added between its validation and its TaskUpdate. It still passes."""
    events = read_trace(kept)
    cut = [index for index, event in enumerate(events) if isinstance(event, trace.ModelRequested)][-2]
    added = islice(steps(secrets), max(0, length - len(events)) // 5 * 5)
    return [*events[:cut], *(e.model_copy(update={"at": events[cut].at}) for e in added), *events[cut:]]


def long_evidence(rig: Rig, kept: Path, length: int) -> Path:
    folder = shutil.copytree(kept, rig.folder() / kept.name)
    (folder / TRACE_FILE).write_text(
        "".join(f"{event.model_dump_json()}\n" for event in long_trace(kept, length))
    )
    return folder


def shards(rig: Rig, kept: Path, attempts: int, of: int = SHARDS) -> Path:
    """The artifacts of a plan of 50 scenarios, with a trace for each attempt that there is room for."""
    out, passed, events = rig.folder(), verdict(kept), read_trace(kept)
    planned = [
        Planned(scenario=f"suite/case-{n % 50}", agent=passed.agent, model=passed.model, repeat=n // 50 + 1)
        for n in range(attempts)
    ]
    for index in range(of):
        share = planned[index::of]
        shard = (index + 1, of) if of > 1 else None
        output = Output(out, Plan(attempts=tuple(planned)), shard=shard, attempts=share, redactor=Redactor())
        for attempt in share:
            output.record(passed.model_copy(update=dict(attempt)), events)
        output.finish()
    return out
