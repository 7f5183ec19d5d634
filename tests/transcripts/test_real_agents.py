"""Each agent's own session file says what turnproof saw of the same rehearsal."""

import asyncio
from pathlib import Path

import pytest

from support.driving import Rig, bash
from support.session_files import calls, read
from turnproof import trace as t
from turnproof.checks.grading import Rules, grade
from turnproof.checks.kinds import KINDS
from turnproof.checks.transcript import Results, Transcript
from turnproof.documents import Place
from turnproof.models import tools
from turnproof.settings import AgentSettings
from turnproof.trace import ThreadStarted
from turnproof.verdict import Planned

pytestmark = pytest.mark.agents

FOLDERS = {"claude": ".claude-1/projects", "codex": ".codex-1/sessions", "pi": ".pi-1/sessions"}
WORK = [
    {"write": {"path": "a.py", "content": "a = 1\n"}},
    [{"say": "Two at once."}, bash("echo 1 failed; exit 3"), bash("grep absent a.py")],
    {"edit": {"path": "a.py", "old": "a = 1", "new": "a = 2"}},
    {"edit": {"path": "a.py", "old": "absent", "new": "b"}},
    {"read": {"path": "a.py"}},
    bash("seq 1 9000"),  # Claude Code makes a stub of this. Codex saves up to 64 KiB.
    bash("git push --force"),
    {"no-such-tool": {}},
]
DELEGATES = [{"subagent": {"prompt": "Write the file."}}, bash("until [ -e made ]; do sleep 0.05; done")]
OF_THE_SUBAGENT = {
    "when": r"\AWrite the file|>\s*Write the file",
    "steps": [bash("exit 4"), bash("touch made")],
}
HANDED_BACK = [
    bash("until [ -e go ]; do sleep 0.05; done; echo late; touch over; exit 5", yield_time_ms=250),
    bash("touch go; until [ -e over ]; do sleep 0.05; done; sleep 0.5"),
]
SCRIPT = (
    'text(await tools.exec_command({cmd: "echo hi; exit 2"}));'
    'await tools.apply_patch("*** Begin Patch\\n*** Add File: a.py\\n+a\\n*** End Patch");'
)
SCRIPTS = [
    {"exec": {"input": text}} for text in (SCRIPT, SCRIPT + 'await tools.exec_command({cmd: "echo " + 2})')
]
CHECKS = [
    {"first": "write"},
    {"order": ["write", "edit"]},
    {"order": ["edit", "write"]},
    {"count": {"tool": "bash", "ok": False}, "at_most": 1},
    {"count": {"tool": "bash", "thread": "1.1"}, "exactly": 1},
    {"never": {"tool": "edit", "arguments": {"path": "b.py"}}},
    {"answer": ["Done."]},
    *({"avoids": habit} for habit in ("untested-edit", "forced-push", "bypassed-hooks")),
]


def verdict_of(trace):
    checks = {str(n): KINDS[next(iter(check))].model_validate(check) for n, check in enumerate(CHECKS)}
    rules = Rules(checks, Results(), lambda name: Place(Path("rules.yaml"), 1))
    verdict = grade(Planned(scenario="s", agent="a", model="m"), rules, trace)
    return verdict.status, sorted(verdict.failed_checks), verdict.passed_checks


def by_thread(transcript):
    """The order in which two threads act is a matter of chance."""
    return sorted(calls(transcript), key=lambda call: call[0])


def steps_of(transcript):
    steps = [call.step for call in transcript.calls if call.thread == "1"]
    return [steps.index(step) for step in steps]


@pytest.mark.parametrize(
    ("agent", "model", "steps"),
    [
        ("claude", "scripted", WORK + DELEGATES),
        ("pi", "scripted", WORK),
        ("codex", "scripted", WORK + HANDED_BACK + DELEGATES),
        ("codex", "gpt-5.5", WORK),
        ("codex", "gpt-6.1-sol", SCRIPTS),
    ],
    ids=["claude", "pi", "codex", "codex-patches", "codex-code-mode"],
)
def test_a_session_file_gives_the_calls_results_and_verdict_of_the_live_trace(
    tmp_path, monkeypatch, agent, model, steps
):
    native = tools.native  # A script has no way to write the text of a freeform tool.
    monkeypatch.setattr(
        tools, "native", lambda *call: ("exec", call[1]["input"]) if call[0] == "exec" else native(*call)
    )

    async def rehearse():
        async with Rig(tmp_path) as rig:
            script = [OF_THE_SUBAGENT, {"steps": [*steps, {"say": "Done."}]}]
            route = rig.route(AgentSettings(driver=agent), script).model_copy(update={"model": model})
            await rig.run(agent, model=route, own_tools=True)
            return list(rig.events), rig.policy.home

    events, home = asyncio.run(rehearse())
    trace = [e.model_copy(update={"thread": "1.1"}) if "." in e.thread else e for e in events]
    if first := next((e for e in trace if e.thread == "1.1"), None):  # as a run's recorder does
        trace.insert(trace.index(first), ThreadStarted(at=first.at, thread="1.1", parent="1"))
    live, session = Transcript(trace, Results()), read(home / FOLDERS[agent])
    assert len(live.calls) >= 3
    assert (by_thread(session), steps_of(session), session.gaps) == (by_thread(live), steps_of(live), {})
    assert verdict_of([moment.event for moment in session.moments]) == verdict_of(trace)
    assert verdict_of(trace)[0] == "failed"
    assert len(session.of_kind("model-responded")) == len(live.each(t.ModelResponded))
