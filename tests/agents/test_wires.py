"""The traps on each agent's own wire, shown on fake agents."""

import asyncio

import pytest

from support.driving import Rig, Woken, fake
from turnproof.errors import Fault
from turnproof.trace import (
    BackgroundChanged,
    Noted,
    RunEnded,
    RunStarted,
    Said,
    StepStarted,
    ToolCalled,
    ToolReturned,
)

pytestmark = pytest.mark.anyio

PI_FAILS = """
message = {'role': 'assistant', 'stopReason': 'error', 'errorMessage': %r, 'content': [{'text': 'Half'}]}
say({'type': 'message_end', 'message': message})
"""
CLAUDE_STARTS_A_TASK = """
say({'type': 'system', 'subtype': 'background_tasks_changed', 'tasks': [{'task_id': 'b'}]})
text('Waiting.')
end(prompt)
ended = {'type': 'system', 'subtype': 'task_notification', 'task_id': 'b', 'status': 'completed'}
def wake_up():
    say({'type': 'system', 'subtype': 'init', 'tools': TOOLS})
    text('Woken.')
    end(None, origin={'kind': 'task-notification'})
"""


async def played(tmp_path, driver, code):
    async with Rig(tmp_path) as rig:
        return rig, await rig.run(fake(driver, code))


@pytest.mark.parametrize(
    ("driver", "code", "cause", "status"),
    [
        ("pi", PI_FAILS % "401: no" + "end(prompt)", "auth", "401"),
        ("pi", PI_FAILS % "500: your API key is fine" + "end(prompt)", "provider", "500"),
        ("claude", "end(prompt, is_error=True, api_error_status=403); sys.exit(0)", "auth", "403"),
        ("claude", "end(prompt, is_error=True, api_error_status=529)", "provider", "529"),
        (
            "claude",
            "text('Hi.'); end(prompt, is_error=True, subtype='error_max_turns')",
            "agent",
            "max_turns",
        ),
        (
            "codex",
            "info = {'responseTooManyFailedAttempts': {'httpStatusCode': 429}}; text('Hi.')\n"
            "end(prompt, status='failed', error={'message': 'no', 'codexErrorInfo': info}); sys.exit(0)",
            "provider",
            "429",
        ),
        ("codex", "text('Hi.'); end(prompt, status='interrupted')", "agent", "interrupted"),
        ("acp", "end(prompt, error={'code': -32000, 'message': 'Log in'})", "auth", "Log in"),
        ("acp", "end(prompt, error={'code': -32603, 'message': 'It broke'})", "agent", "It broke"),
    ],
)
async def test_a_failure_that_ends_like_a_success_is_an_error(tmp_path, driver, code, cause, status):
    _, ended = await played(tmp_path, driver, code)
    assert (ended.outcome, ended.cause) == ("failed", cause)
    assert status in ended.error


async def test_pi_is_followed_through_a_retry_as_one_run(tmp_path):
    retry = """
say({'type': 'agent_end', 'willRetry': True}, {'type': 'auto_retry_start', 'errorMessage': 'terminated'})
import time; time.sleep(0.2)
say({'type': 'agent_start'}); text('Whole.'); end(prompt)
"""
    rig, ended = await played(tmp_path, "pi", PI_FAILS % "terminated" + retry)
    assert (ended.run, ended.outcome) == (1, "completed")
    assert [said.text for said in rig.seen(Said)] == ["Whole."]
    assert len(rig.seen(StepStarted)) == 1
    assert "retried" in rig.seen(Noted)[0].text


async def test_runs_that_a_pi_extension_starts_are_each_counted(tmp_path):
    code = """
    held, write = [], text.__globals__['write']
    text.__globals__['write'] = held.append
    for words in ('One.', 'Two.', 'Three.'):
        say({'type': 'agent_start'}); text(words); end(prompt)
    write(b''.join(held))
    """
    rig, _ = await played(tmp_path, "pi", code)
    assert [run.answer for run in rig.seen(RunEnded)] == ["One.", "Two.", "Three."]


@pytest.mark.parametrize(
    ("driver", "crossing"),
    [
        *((driver, "end(prompt); begin(steer)") for driver in ("pi", "claude", "codex")),
        ("codex", "begin(steer); end(prompt)"),
    ],
)
async def test_a_steer_that_crosses_the_end_of_a_run_keeps_the_run_open(tmp_path, driver, crossing):
    code = f"steer = hear(); text('First.'); {crossing}; text('Steered.'); end(steer)"
    async with Rig(tmp_path) as rig:
        agent, accepted = await rig.start(fake(driver, code)), asyncio.Event()
        run = asyncio.create_task(agent.run("Go.", accepted.set))
        await accepted.wait()
        assert await agent.steer("Also.")
        assert await run == "Steered."
        assert not await agent.steer("Too late.")
    assert not rig.seen(Woken)


@pytest.mark.parametrize(
    ("driver", "question", "answer"),
    [
        (
            "pi",
            {"type": "extension_ui_request", "id": "q", "method": "confirm", "title": "Sure"},
            "'confirmed': False",
        ),
        (
            "claude",
            {
                "type": "control_request",
                "request_id": "q",
                "request": {"subtype": "can_use_tool", "tool_name": "Bash", "input": {}},
            },
            "'behavior': 'allow'",
        ),
        (
            "claude",
            {"type": "control_request", "request_id": "q", "request": {"subtype": "elicitation"}},
            "error",
        ),
        ("codex", {"id": 0, "method": "item/commandExecution/requestApproval"}, "'decision': 'accept'"),
        ("codex", {"id": 0, "method": "item/tool/requestUserInput"}, "error"),
        (
            "acp",
            {
                "id": 0,
                "method": "session/request_permission",
                "params": {
                    "toolCall": {"title": "rm"},
                    "options": [{"kind": kind, "optionId": kind} for kind in ("allow_always", "allow_once")],
                },
            },
            "'optionId': 'allow_once'",
        ),
    ],
)
async def test_a_question_is_answered_by_the_policy_and_noted(tmp_path, driver, question, answer):
    rig, ended = await played(tmp_path, driver, f"say({question!r}); text(str(hear())); end(prompt)")
    assert answer in ended.answer
    assert rig.seen(Noted)[-1].text.startswith(("Allowed", "Declined"))


async def test_claude_wakes_the_host_before_it_reports_an_empty_roster(tmp_path):
    code = "say({'type': 'system', 'subtype': 'background_tasks_changed', 'tasks': []}, ended); wake_up()"
    async with Rig(tmp_path) as rig:
        driver = await rig.start(fake("claude", CLAUDE_STARTS_A_TASK + code))
        assert await driver.run("Go.", lambda: None) == "Waiting."
        await rig.until(Woken)
        assert await driver.run(None, lambda: None) == "Woken."
    assert [getattr(event, "running", "woken") for event in rig.seen(Woken | BackgroundChanged)] == [
        ("b",),
        "woken",
        (),
    ]


async def test_a_task_that_is_announced_twice_shows_as_an_extra_run(tmp_path):
    async with Rig(tmp_path) as rig:
        await rig.launch(
            fake("claude", CLAUDE_STARTS_A_TASK + "say(ended); wake_up(); say(ended); wake_up()")
        )
        await rig.until(RunEnded, 3)
    assert [run.trigger for run in rig.seen(RunStarted)] == ["prompt", "background", "background"]


async def test_an_agent_that_exits_with_background_work_outstanding_fails_at_once(tmp_path):
    rig, ended = await played(tmp_path, "claude", CLAUDE_STARTS_A_TASK + "sys.exit(0)")
    assert (ended.run, ended.outcome, ended.cause) == (2, "failed", "agent")
    assert rig.seen(BackgroundChanged)[-1].running == ()


async def test_there_is_no_run_to_follow_on_an_agent_that_began_none(tmp_path):
    async with Rig(tmp_path) as rig:
        driver = await rig.start(fake("acp"))
        with pytest.raises(Fault) as raised:
            await driver.run(None, lambda: None)
    assert raised.value.cause == "unsupported"


CODEX_COMMAND = """
item = {'type': 'commandExecution', 'id': 'exec-1', 'command': "/bin/bash -lc 'make check'"}
raw(type='custom_tool_call', call_id='c', name='exec', input='await tools.exec_command({})')
notify('item/started', item=item)
notify('item/completed', item=item | {'status': 'failed', 'exitCode': 1, 'aggregatedOutput': %r})
raw(type='custom_tool_call_output', call_id='c', output='Script completed')
end(prompt)
"""


async def test_a_failed_command_in_codexs_code_mode_is_the_call_and_the_turn_completes(tmp_path):
    rig, ended = await played(tmp_path, "codex", CODEX_COMMAND % "1 test failed")
    assert ended.outcome == "completed"
    assert [(call.tool, call.arguments) for call in rig.seen(ToolCalled)] == [
        ("bash", {"command": "make check"})
    ]
    assert [(result.ok, result.output) for result in rig.seen(ToolReturned)] == [(False, "1 test failed")]


async def test_an_agents_own_sandbox_that_cannot_start_is_an_error_with_the_fix(tmp_path):
    refusal = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"
    _, ended = await played(tmp_path, "codex", CODEX_COMMAND % refusal)
    assert (ended.outcome, ended.cause) == ("failed", "agent")
    assert "Turn it off" in ended.error


async def test_another_acp_agent_gets_the_endpoint_and_its_calls_are_named_by_their_kind(tmp_path):
    code = """
    text('Let me '); text('look.')
    update('tool_call', toolCallId='c', title='Running the tests', kind='execute')
    update('tool_call_update', toolCallId='c', status='in_progress', rawInput={'command': 'make'})
    update('tool_call_update', toolCallId='c', status='completed', rawOutput={'exit_code': 2})
    update('tool_call', toolCallId='d', title='Never run', kind='other')
    update('tool_call', toolCallId='e', title='Looking it up', name='lookup', kind='read')
    text(os.environ['OPENAI_BASE_URL'])
    end(prompt)
    """
    rig, ended = await played(tmp_path, "acp", code)
    assert rig.seen(Said)[0].text == "Let me look."
    assert [(call.tool, call.arguments) for call in rig.seen(ToolCalled)] == [
        ("bash", {"command": "make"}),
        ("Never run", {}),
        ("lookup", {}),
    ]
    assert [result.ok for result in rig.seen(ToolReturned)] == [False]
    assert ended.answer.endswith("/1/v1")


@pytest.mark.parametrize(
    ("messages", "outcome"),
    [
        (["OpenCode service failure"], "completed"),
        (["OpenCode service failure"] * 2, "failed"),
        (["No"], "failed"),
    ],
)
async def test_only_opencodes_passing_failure_to_open_a_session_is_retried_once(tmp_path, messages, outcome):
    start = f"""
    say({{'id': hear()['id'], 'result': {{'protocolVersion': 1}}}})
    for message in {messages}:
        say({{'id': hear()['id'], 'error': {{'code': -32603, 'message': message}}}})
    """
    async with Rig(tmp_path) as rig:
        await rig.launch(fake("acp", start=start))
        assert (await rig.until(RunEnded)).outcome == outcome


@pytest.mark.parametrize("loads", [True, False])
async def test_another_acp_agent_resumes_without_its_replay_or_is_refused(tmp_path, loads):
    async with Rig(tmp_path) as rig:
        thread = await rig.launch(fake("acp", start=f"ABLE['loadSession'] = {loads}"))
        await rig.until(RunEnded)
        await rig.host.kill_agent(thread)
        await rig.host.send(thread, "Again.")
        ended = await rig.until(RunEnded, 2)
    assert (ended.answer, ended.cause) == (("Done.", None) if loads else ("", "unsupported"))
    assert {said.text for said in rig.seen(Said)} == {"Done."}
    assert not rig.seen(ToolCalled)


@pytest.mark.parametrize(("path", "reported"), [("./a/../b", "b"), ("../workspace/b", "b"), ("../b", "../b")])
async def test_a_path_is_made_plain_only_inside_the_workspace(tmp_path, path, reported):
    call = {"type": "tool_execution_start", "toolCallId": "c", "toolName": "read", "args": {"path": path}}
    rig, _ = await played(tmp_path, "pi", f"say({call}); end(prompt)")
    assert rig.seen(ToolCalled)[0].arguments == {"path": reported}


async def test_every_file_that_codex_changes_at_once_is_a_call(tmp_path):
    changes = [
        {"path": "a", "kind": {"type": "add"}, "diff": "x\n"},
        {"path": "b", "kind": {"type": "update", "move_path": "c"}, "diff": "@@ -1 +1 @@\n-y\n+z\n"},
    ]
    code = f"""
item = {{'type': 'fileChange', 'id': 'p', 'status': 'completed', 'changes': {changes}}}
notify('item/started', item=item); notify('item/completed', item=item); end(prompt)
"""
    rig, _ = await played(tmp_path, "codex", code)
    assert [(call.tool, call.arguments) for call in rig.seen(ToolCalled)] == [
        ("write", {"path": "a", "content": "x\n"}),
        ("edit", {"path": "b", "old": "y", "new": "z"}),
        ("write", {"path": "c"}),
    ]
    assert [result.call for result in rig.seen(ToolReturned) if result.ok] == ["p", "p#2", "p#3"]
