"""A trace as rows that a person can read. Pure; every string in a row is text, never markup."""

import json
from typing import NamedTuple, assert_never

from turnproof import trace as t

TITLE = 120


class Row(NamedTuple):
    """`event` indexes the trace, `time` is seconds from its start, and `kind` is the event's name.

    `detail` is what a reader may unfold. `bad` marks a refusal or a failure.
    """

    event: int
    time: float
    thread: str
    kind: str
    title: str
    detail: str
    bad: bool


def rows(trace: t.Trace) -> list[Row]:
    """One row for each event."""
    tools: dict[tuple[str, str], str] = {}
    timeline = []
    for index, event in enumerate(trace):
        if isinstance(event, t.ToolCalled):
            tools[event.thread, event.call] = event.tool
        title, body = _describe(event, tools)
        title, detail = _fold(title, body.strip())
        time = round(event.at - trace[0].at, 3)
        timeline.append(Row(index, time, event.thread, event.event, title, detail, _is_bad(event)))
    return timeline


def _fold(title: str, body: str) -> tuple[str, str]:
    """The title takes as much of the body as fits on a line."""
    whole = f"{title}: {body}" if body else title
    if len(whole) <= TITLE and "\n" not in whole:
        return whole, ""
    return " ".join(whole[: TITLE - 1].split()) + "…", body if len(title) < TITLE else whole


def _is_bad(event: t.Event) -> bool:
    match event:
        case t.ToolReturned(ok=False) | t.ResultPublished(ok=False) | t.Probed(notices=False):
            return True
        case t.Waited(met=False) | t.Rated(completion_quality="failed" | "partial"):
            return True
        case (
            t.ModelFailed() | t.Faulted() | t.ExtensionFailed() | t.RunEnded(outcome="failed" | "interrupted")
        ):
            return True
        case t.Concluded():
            return not event.success or event.validation_outcome == "force-accepted"
        case t.GateAnswered():
            return event.status >= 400
        case t.CommandRan():
            return event.exit_code != 0
    return False


def _describe(e: t.Event, tools: dict[tuple[str, str], str]) -> tuple[str, str]:
    match e:
        case t.AttemptStarted():
            # Every attempt has the execution contract as a value. One that uses it shows it in a prompt.
            values = (f"{name} = {value}" for name, value in e.values.items() if name != "contract")
            return "Attempt started", ", ".join(values)
        case t.AgentReady():
            return f"Agent {e.version} is ready", f"sandbox protects {', '.join(e.protections) or 'nothing'}"
        case t.Loaded():
            return "Loaded", str(e)
        case t.Handled():
            return "Handled as a command", e.output
        case t.ExtensionFailed():
            return f"{e.extension} failed", e.error
        case t.StepStarted():
            return "Step started", ""
        case t.Said():
            return "Said", e.text
        case t.ToolCalled():
            arguments = [f"{name}={_plain(value)}" for name, value in e.arguments.items()]
            separator = "\n" if sum(map(len, arguments)) > TITLE else " "
            return f"{'Ran the fake' if e.fake else 'Called'} {e.tool}", separator.join(arguments)
        case t.ToolReturned():
            return f"{tools.get((e.thread, e.call), 'A tool')} {'returned' if e.ok else 'failed'}", e.output
        case t.Asked():
            answer = _plain(e.answer) if e.answer is not None else "yes" if e.allowed else "no"
            about = f"{e.about} {_plain(e.arguments)}" if e.about else ""
            return f"Asked its user, who answered {answer}", " ".join(filter(None, (e.text, about)))
        case t.TurnStarted():
            return f"Turn {e.turn} started ({e.kind})", ""
        case t.Waited():
            return "The wait is over" if e.met else "The wait ran out of time", ""
        case t.Rated():
            return f"Judged {e.completion_quality}", f"{e.task_assessment}\nRubric: {e.rubric}"
        case t.BackgroundChanged():
            return "Background commands", ", ".join(e.running) or "none"
        case t.Noted():
            return "Note", e.text
        case t.ModelRequested():
            offered = f"Tools: {', '.join(e.tools)}" if e.tools else ""
            return f"Asked the {e.role}'s model", "\n\n".join(filter(None, (e.system, offered, *e.prompts)))
        case t.ModelResponded():
            stop = f" ({e.stop})" if e.stop else ""
            return f"The {e.role}'s model answered{stop}", f"{e.usage.input} tokens in, {e.usage.output} out"
        case t.ModelFailed():
            return (
                f"The {e.role}'s model failed ({e.cause}{'' if e.final else ', and may be asked again'})",
                e.message,
            )
        case t.ThreadStarted():
            return f"Thread started by thread {e.parent}" if e.parent else "Thread started", ""
        case t.ThreadCancelled():
            return "Thread cancelled", ""
        case t.Prompted():
            return "Prompted", e.text
        case t.RunStarted():
            return f"Run {e.run} started ({e.trigger}{', by an extension' * e.by_agent})", ""
        case t.RunEnded():
            return f"Run {e.run} {e.outcome}", e.error or e.answer
        case t.Settled():
            return "Settled", ""
        case t.TaskChanged():
            return f"Task {e.task} is {e.status}", f"owned by {e.owner}" if e.owner else ""
        case t.WorkerChanged():
            return f"Worker {e.worker} {e.state}", e.prompt
        case t.ResultPublished():
            return f"Published its {'result' if e.ok else 'failure'}", e.result
        case t.Notified():
            return f"Notified of thread {e.child}", e.text
        case t.DeliveryChanged():
            return f"The notification of thread {e.child} is {e.state}", ""
        case t.Assessed():
            return f"Judged {e.completion_quality}", f"{e.task_assessment}\n{e.feedback}"
        case t.Concluded():
            outcome = f", validationOutcome {e.validation_outcome}" * (e.validation_outcome != "skipped")
            title = f"Concluded (success {str(e.success).lower()}{outcome})"
            return title, e.error.message if e.error else e.final_answer or ""
        case t.GateHeld():
            return f"Gate {e.gate} holds a request", ""
        case t.GateAnswered():
            return f"Gate {e.gate} answered {e.status}", ""
        case t.Intervened():
            return "The runner intervened", e.action
        case t.Projected():
            counts = f"{e.user_messages} user messages, {e.acknowledged} of {e.notifications} acknowledged"
            return f"Projection{' after a restart' * e.restarted}", f"runs [{', '.join(e.runs)}], {counts}"
        case t.WorkspaceChanged():
            return "Files changed", ", ".join(e.paths)
        case t.Watched():
            return "Files that were not watched", ", ".join(
                (*e.unwatched_by_ignore, *e.unwatched_by_git)
            ) or "none"
        case t.FileObserved():
            return (f"{e.path} does not exist", "") if e.text is None else (f"{e.path} holds", _plain(e.text))
        case t.Probed():
            return (
                f"Step {e.step} {'notices' if e.notices else 'misses'} a wrong {e.path}",
                f"{e.reason}\n{e.command}",
            )
        case t.CommandRan():
            return f"A check's command exited {e.exit_code}", f"{e.command}\n{e.output}"
        case t.Faulted():
            return f"Fault ({e.cause})", e.message
        case _:
            assert_never(e)


def _plain(value: object) -> str:
    """Short values are quoted, so that white space shows; long text keeps its lines."""
    return value if isinstance(value, str) and len(value) > TITLE else json.dumps(value, ensure_ascii=False)
