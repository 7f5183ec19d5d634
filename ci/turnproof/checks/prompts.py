"""The check on what a model was really sent."""

from typing import Annotated, Literal

from pydantic import Field

from turnproof.checks.check import Breach, Check
from turnproof.checks.transcript import Moment, Transcript
from turnproof.patterns import Text, shown
from turnproof.trace import ROOT, ModelRequested, ModelResponded, Prompted, WorkerChanged


class Sent(Check):
    """Each of these texts is sent exactly once, in this order, however its lines are wrapped.

    `to` is the agent's model on every prompt and wake, the judge at first, or the stored worker prompt.
    """

    subject = "prompts"

    sent: Annotated[tuple[Text, ...], Field(min_length=1)]
    to: Literal["agent", "judge", "worker"] = "agent"

    @property
    def host_events(self) -> set[str]:
        return {"worker-changed"} if self.to == "worker" else {"model-requested", "prompted"}

    def breach(self, transcript: Transcript) -> Breach | None:
        texts = self._texts(transcript)
        for moment, text in texts:
            whole, reached = _flat(text), 0
            for part in map(_flat, self.sent):
                expected = f"{shown(_opening(part))} once in what the {self.to} was sent"
                if (times := whole.count(part)) != 1:
                    return Breach(expected, f"{shown(_opening(part))} was sent {times} times", moment)
                if whole.index(part) < reached:
                    return Breach(
                        expected,
                        f"{shown(_opening(part))} was sent before a text that must come first",
                        moment,
                    )
                reached = whole.index(part) + len(part)
        return None if texts else Breach(f"a prompt for the {self.to}", "none was sent")

    def _texts(self, transcript: Transcript) -> list[tuple[Moment, str]]:
        if self.to == "worker":
            return [(moment, worker.prompt) for moment, worker in transcript.each(WorkerChanged)]
        requests = [
            (moment, request)
            for moment, request in transcript.each(ModelRequested)
            if request.role == self.to
        ]
        if self.to == "judge":
            return [(moment, "\n".join([ask.system or "", *ask.prompts])) for moment, ask in requests[:1]]
        if not any(ask.role == "agent" for _, ask in transcript.whole.each(ModelRequested)):
            # An agent on its own login bypasses the endpoint, so only what its driver was given is known.
            prompts = transcript.whole.each(Prompted)
            given = {
                moment.run + 1: (moment, prompt.text) for moment, prompt in prompts if prompt.thread == ROOT
            }
            if not self.is_scoped and not transcript.of_kind("handled"):
                return [(m, prompt.text) for m, prompt in transcript.each(Prompted) if prompt.thread == ROOT]
            return [
                given[start.run]
                for start in self.openings(transcript)
                if start.thread == ROOT and start.run in given
            ]
        sent = _sent_by_run(transcript.whole)
        return [
            sent.get(start.run, (start, "")) for start in self.openings(transcript) if start.thread == ROOT
        ]


def _sent_by_run(transcript: Transcript) -> dict[int, tuple[Moment, str]]:
    """The system prompt and the messages that open each run, and those again if they are delivered again."""
    system, answered = "", False
    opened: dict[int, tuple[Moment, str, list[str]]] = {}
    for moment in transcript.moments:
        match event := moment.event:
            case ModelResponded(thread="1", role="agent"):
                answered = True
            case ModelRequested(thread="1", role="agent"):
                system = event.system or system
                first, _, prompts = opened.setdefault(moment.run, (moment, system, list(event.prompts)))
                if answered and first is not moment:  # Else it is a retry.
                    prompts += [text for text in event.prompts if text in prompts[-1:]]
                answered = False
    return {run: (moment, "\n".join([system, *prompts])) for run, (moment, system, prompts) in opened.items()}


def _flat(text: str) -> str:
    return " ".join(text.split())


def _opening(text: str) -> str:
    words = text.split()
    return text if len(words) <= 16 else f"{' '.join(words[:16])} …"
