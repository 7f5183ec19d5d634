import json
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.session_files import (
    FORMATS,
    Call,
    Prompt,
    atif,
    bash,
    calls,
    claude,
    codex,
    edit,
    pi,
    read,
    save,
)
from turnproof import trace as t
from turnproof.transcripts import builder
from turnproof.transcripts.code_mode import calls_in
from turnproof.transcripts.export import as_atif
from turnproof.transcripts.finding import find
from turnproof.transcripts.session import Unreadable
from turnproof.verdict import Usage

WORK = (
    *(Prompt("Fix it."), edit("src/a.py"), bash("pytest", "1 failed\u2028\n", ok=False), "It fails."),
    *(Prompt("Again."), bash("pytest", "1 passed"), "Fixed."),
)
SUBAGENT = Call("subagent", {"prompt": "Look."})
QUICK = settings(max_examples=40, deadline=None, derandomize=True, database=None)
each_format = pytest.mark.parametrize("written", FORMATS)
each_agent = pytest.mark.parametrize("written", FORMATS[:3])


def ends(transcript):
    return [(moment.turn, end.outcome, end.answer) for moment, end in transcript.each(t.RunEnded)]


def usage(transcript):
    return sum((reply.usage for _, reply in transcript.each(t.ModelResponded)), Usage())


def item(**payload):
    return {"type": "response_item", "payload": payload}


@each_format
def test_every_format_gives_the_same_turns_steps_calls_and_usage(tmp_path, written):
    transcript = read(save(tmp_path / "any-name", written(*WORK)))
    assert calls(transcript) == [
        ("1", "edit", {"path": "src/a.py", "old": "a = 1", "new": "a = 2"}, True, ""),
        ("1", "bash", {"command": "pytest"}, False, "1 failed\u2028\n"),
        ("1", "bash", {"command": "pytest"}, True, "1 passed"),
    ]
    assert [(call.turn, call.step) for call in transcript.calls] == [(1, 1), (1, 2), (2, 4)]
    assert [prompt.text for _, prompt in transcript.each(t.Prompted)] == ["Fix it.", "Again."]
    assert ends(transcript) == [(1, "completed", "It fails."), (2, "completed", "Fixed.")]
    assert (usage(transcript), transcript.gaps) == (Usage(input=500, cached=450, output=25), {})


@each_format
def test_an_export_reads_back_as_it_was(tmp_path, written):
    transcript = read(save(tmp_path / "a", written(*WORK, Prompt("More."), bash("sleep 9", None))))
    exported = as_atif([moment.event for moment in transcript.moments], "name", "agent", "model")
    again = read(save(tmp_path / "b", exported))
    assert (calls(again), ends(again), usage(again)) == (
        calls(transcript),
        ends(transcript),
        usage(transcript),
    )
    assert list(again.gaps) == ([] if written is atif else ["end"])


@each_agent
def test_a_file_cut_anywhere_is_read_as_far_as_it_goes(tmp_path, written):
    path = save(tmp_path / "s.jsonl", written(*WORK))
    data, whole = path.read_bytes(), [call[:3] for call in calls(read(path))]
    for size in range(len(data) // 4, len(data) - 2, 97):
        path.write_bytes(data[:size].rstrip(b"}\n"))
        part = read(path)
        assert list(part.gaps) == ["end"]
        assert [call[:3] for call in calls(part)] == whole[: len(part.calls)]


@each_agent
def test_lines_that_ran_together_are_read_and_a_damaged_one_is_named(tmp_path, written):
    path = save(tmp_path / "s.jsonl", written(*WORK))
    lines, whole = path.read_bytes().split(b"\n"), calls(read(path))
    path.write_bytes(b"\xef\xbb\xbf" + b"\r\n".join([lines[0], b"", lines[1] + lines[2], *lines[3:]]))
    assert (calls(read(path)), read(path).gaps) == (whole, {})
    path.write_bytes(b"\n".join([*lines[:2], b"\0\xff{", *lines[2:]]))
    assert (calls(read(path)), read(path).gaps) == (
        whole,
        {"lines": "Line 3 of s.jsonl is damaged: it is not JSON."},
    )


def places_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


@each_format
@QUICK
@given(data=st.data())
def test_a_value_of_the_wrong_type_never_crashes_a_reader(tmp_path_factory, written, data):
    records = json.loads(json.dumps(written(*WORK)))
    for owner, key in data.draw(st.lists(st.sampled_from(list(places_in(records))), min_size=1, max_size=4)):
        owner[key] = data.draw(
            st.sampled_from([None, 7, -1.5, "\ud800", True]) | st.builds(list) | st.builds(dict)
        )
    for file in find([save(tmp_path_factory.getbasetemp() / "mangled", records)]).sessions:
        with suppress(Unreadable):
            trace = file.read().trace
            assert [t.parse_event(event.model_dump_json()) for event in trace] == trace
            assert [event.at for event in trace] == sorted(event.at for event in trace)


def test_only_the_ends_of_results_are_kept_once_a_session_is_huge(tmp_path, monkeypatch):
    monkeypatch.setattr(builder, "WHOLE_OUTPUTS", 8000)
    transcript = read(
        save(tmp_path / "s", claude(Prompt("Go."), *[bash("a", "x " * 2500 + "end")] * 2, "Ok."))
    )
    assert [(len(c.output) <= 1000, c.output[-3:]) for c in transcript.calls] == [
        (False, "end"),
        (True, "end"),
    ]
    assert list(transcript.gaps) == ["outputs"]


def test_claudes_subagents_are_threads_in_order_of_time_and_no_sessions_of_their_own(tmp_path):
    parent = claude(Prompt("Go."), SUBAGENT) + claude(bash("later"), "Ok.", start=50)
    save(tmp_path / "id.jsonl", parent)
    assert list(read(tmp_path).gaps) == ["subagents"]
    own = claude(Prompt("Look."), bash("ls"), "Seen.", start=10, isSidechain=True)
    repeated = [
        {"type": "progress", "data": {"type": "agent_progress", "agentId": "a", "message": m}} for m in own
    ]
    expected = [("1", "subagent"), ("1.1", "bash"), ("1", "bash")]
    save(tmp_path / "id.jsonl", parent[:4] + repeated + parent[4:])
    assert [call[:2] for call in calls(read(tmp_path))] == expected
    beside = save(tmp_path / "agent-a.jsonl", [line | {"sessionId": "id"} for line in own])
    assert [call[:2] for call in calls(read(tmp_path))] == expected
    beside.unlink()
    save(tmp_path / "id/subagents/agent-a.jsonl", own)
    transcript = read(tmp_path)
    assert [call[:2] for call in calls(transcript)] == expected
    assert (ends(transcript), usage(transcript).output, transcript.gaps) == (
        [(1, "completed", "Ok.")],
        25,
        {},
    )


def test_what_claude_code_writes_as_the_user_is_no_turn(tmp_path):
    def told(text, **more):
        return {"type": "user", "message": {"content": text}} | more

    work = claude(
        Prompt("<command-name>/fix</command-name><command-args>a</command-args>"), bash("grep x"), "No."
    )
    work[3]["toolUseResult"] = {"returnCodeInterpretation": "No matches found"}
    records = [
        *(told("<command-name>/clear</command-name>"), told("<local-command-stdout></local-command-stdout>")),
        *(*work, *work[1:], told("A skill's text", isMeta=True), told("A summary", isCompactSummary=True)),
        *(told("<task-notification><task-id>b</task-id>"), *claude("Woken.", "Again.")[2:]),
        *(told("Stop."), told("[Request interrupted by user]")),
    ]
    records[-4]["message"]["id"] = records[-3]["message"]["id"] = "another"
    transcript = read(save(tmp_path / "s", records))
    assert [prompt.text for _, prompt in transcript.each(t.Prompted)] == ["/fix a", "Stop."]
    assert [start.trigger for _, start in transcript.each(t.RunStarted)] == ["prompt", "background", "prompt"]
    assert ([call.ok for call in transcript.calls], ends(transcript)[-1]) == ([False], (2, "cancelled", ""))
    assert builder.COMPACTED in [note.text for _, note in transcript.each(t.Noted)]


def test_a_command_that_codex_hands_back_ends_in_a_later_poll(tmp_path):
    poll = Call("write_stdin", {"session_id": 7}, "Process exited with code 1\nOutput:\nFAIL\n")
    posing = bash("cat log", "Process exited with code 1\n")
    started = bash("make test", "Process running with session ID 7\nOutput:\nbuilding\n")
    run, other, _ = read(save(tmp_path / "s", codex(Prompt("Go."), started, posing, poll, "Ok."))).calls
    assert (run.ok, run.output, run.late, other.ok) == (False, "building\nFAIL\n", True, True)


def test_codexs_subagent_is_joined_across_days_without_its_copy_of_the_parent(tmp_path):
    parent = codex(
        Prompt("Go."), bash("first"), Call("spawn_agent", {"message": "Look."}, '{"agent_id":"b"}')
    )
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "main"}}}
    child = codex(Prompt("Look."), bash("own"), "Seen.", id="b", source=source, start=40)
    main = save(tmp_path / "2026/03/01/rollout-a.jsonl", parent)
    save(tmp_path / "2026/03/02/rollout-b.jsonl", [child[0], *parent[:11], *child[1:]])
    for path in (tmp_path, main):
        assert [(call.thread, call.command) for call in read(path).calls] == [
            ("1", "first"),
            ("1", ""),
            ("1.1", "own"),
        ]


def test_the_calls_of_a_codex_script_are_read_from_its_text(tmp_path):
    script = """// tools.exec_command({cmd: "a comment"})
        await tools.exec_command({workdir: "x", cmd: "echo \\"a\\"\\nls"});
        for (const cmd of ["git push -f"]) await tools.exec_command({cmd});
        await tools.apply_patch("*** Begin Patch\\n*** Add File: b.py\\n+b\\n*** End Patch")"""
    records = [
        *codex(Prompt("Go.")),
        item(type="custom_tool_call", call_id="c", name="exec", input=script),
        item(type="custom_tool_call_output", call_id="c", output="Script running with cell ID 4\nOutput:\na"),
        item(type="function_call", call_id="w", name="wait", arguments='{"cell_id": "4"}'),
        item(type="function_call_output", call_id="w", output="Script completed\nOutput:\nb"),
    ]
    transcript = read(save(tmp_path / "s", records))
    assert [(call.arguments, call.output) for call in transcript.calls] == [
        ({"command": 'echo "a"\nls'}, "ab"),
        ({"command": script}, "ab"),
        ({"path": "b.py", "content": "b\n"}, "ab"),
    ]
    assert "outcomes" in transcript.gaps


@QUICK
@given(st.text())
def test_a_scripts_command_is_read_exactly(command):
    assert list(calls_in(f"tools.exec_command({json.dumps({'cmd': command})})"))[-1].arguments == {
        "cmd": command
    }


def test_the_oldest_codex_files_and_their_shell_tool_are_read(tmp_path):
    result = json.dumps({"output": "no", "metadata": {"exit_code": 2}})
    records = [
        {"id": "a", "timestamp": "2025-05-01T00:00:00Z", "instructions": None},
        {
            "type": "function_call",
            "call_id": "c",
            "name": "shell",
            "arguments": '{"command":["bash","-lc","ls x"]}',
        },
        {"type": "function_call_output", "call_id": "c", "output": result},
    ]
    assert calls(read(save(tmp_path / "s", records))) == [("1", "bash", {"command": "ls x"}, False, "no")]


def test_a_message_to_a_working_pi_joins_its_run(tmp_path):
    transcript = read(save(tmp_path / "s", pi(Prompt("Go."), bash("ls"), Prompt("And this."), "Ok.")))
    assert (len(transcript.of_kind("prompted")), ends(transcript)) == (2, [(1, "completed", "Ok.")])


def test_a_windows_path_is_relative_to_the_workspace_too(tmp_path):
    records = claude(Prompt("Go."), Call("Edit", {"file_path": r"c:\Shop\src\a.py"}), cwd=r"C:\shop")
    assert read(save(tmp_path / "s", records)).calls[0].arguments == {"path": "src/a.py"}


def test_atif_subagents_are_read_from_its_own_folder_and_from_nowhere_else(tmp_path):
    def referring(name):
        document = atif(Prompt("Go."), SUBAGENT, "Ok.")
        document["steps"][1]["observation"]["results"][0]["subagent_trajectory_ref"] = [
            {"trajectory_path": name}
        ]
        return save(tmp_path / "trial/main.json", document)

    save(tmp_path / "outside.json", atif(bash("outside")))
    assert (
        list(read(referring("../outside.json")).gaps)
        == list(read(referring("main.json")).gaps)
        == ["subagents"]
    )
    save(tmp_path / "trial/child.json", atif(bash("inside")))
    transcript = read(referring("child.json").parent)
    assert ([(c.thread, c.command) for c in transcript.calls], transcript.gaps) == (
        [("1", ""), ("1.1", "inside")],
        {},
    )


def test_atif_says_how_a_call_ended_only_by_its_extra_or_an_exit_code(tmp_path):
    typed = Call("bash_command", {"keystrokes": "ls\n"})
    transcript = read(save(tmp_path / "s", atif(bash("a", "Exit code 2\nno"), typed, outcomes=False)))
    assert [(call.command, call.ok) for call in transcript.calls] == [("a", False), ("ls", True)]
    assert list(transcript.gaps) == ["outcomes"]


def test_another_agents_shell_and_editor_are_told_by_their_names_and_arguments(tmp_path):
    theirs = [
        Call("run_shell_command", {"cmd": "ls"}),
        Call("str_replace_editor", {"command": "create", "path": "a", "file_text": "b"}),
        Call("replace", {"file_path": "./a", "old_string": "b", "new_string": "c"}),
        Call("ask_user", {"command": "ls"}),
    ]
    assert [call[1:3] for call in calls(read(save(tmp_path / "s", atif(*theirs))))] == [
        ("bash", {"command": "ls"}),
        ("write", {"command": "create", "path": "a", "content": "b"}),
        ("edit", {"path": "a", "old": "b", "new": "c"}),
        ("ask_user", {"command": "ls"}),
    ]


def test_atif_whose_commands_are_only_in_its_prose_has_a_gap(tmp_path):
    document = atif(bash("rm -r x", "removed"))
    del document["steps"][0]["tool_calls"]
    assert "its calls are not known" in read(save(tmp_path / "s", document)).gaps["lines"]


def test_a_result_that_claude_code_wrote_before_its_call_is_that_calls(tmp_path):
    records = claude(*WORK)
    whole = calls(read(save(tmp_path / "a", records)))
    records[2], records[3] = records[3], records[2]
    assert calls(read(save(tmp_path / "b", records))) == whole


@pytest.mark.parametrize(
    ("name", "kept", "details", "gaps"),
    [
        ("agent-a", 9, {"totalToolUseCount": 2}, []),
        ("agent-a", 4, {"totalToolUseCount": 2}, ["subagents"]),
        ("agent-other", 9, {"totalToolUseCount": 2}, ["subagents"]),
        ("agent-a", 9, {"status": "async_launched"}, []),
        ("agent-a", 7, {"status": "async_launched"}, ["subagents"]),
    ],
    ids=["whole", "cut", "another", "background", "still-working"],
)
def test_each_of_claudes_subagents_must_be_there_whole_even_if_it_was_resumed(
    tmp_path, name, kept, details, gaps
):
    parent = claude(Prompt("Go."), SUBAGENT, SUBAGENT, "Ok.")
    parent[3]["toolUseResult"] = parent[6]["toolUseResult"] = {"agentId": "a"} | details
    own = claude(Prompt("Look."), bash("ls"), bash("pwd"), "Seen.", isSidechain=True)
    save(tmp_path / f"id/subagents/{name}.jsonl", own[:kept])
    assert list(read(save(tmp_path / "id.jsonl", parent)).gaps) == gaps


def test_subagents_among_their_parents_lines_are_told_apart(tmp_path):
    parent, asides = claude(Prompt("Go."), SUBAGENT, SUBAGENT, "Ok."), []
    for start in (10, 20):
        first, *rest = claude(Prompt("Look."), bash("ls"), "Seen.", isSidechain=True, start=start)
        asides += [first | {"parentUuid": None}, *rest]
    transcript = read(save(tmp_path / "s", parent[:6] + asides + parent[6:]))
    assert ([call.thread for call in transcript.calls], transcript.gaps) == (["1", "1", "1.1", "1.2"], {})


@pytest.mark.parametrize(
    ("polled", "ok", "assumed"),
    [('{"exit_code":0}', True, False), ('{"exit_code":1}', False, False), ('{"session_id":7}', True, True)],
)
def test_a_command_that_codex_hands_back_to_a_script_ends_in_a_later_one(tmp_path, polled, ok, assumed):
    scripts = {
        'tools.exec_command({cmd: "make"})': '{"session_id":7}',
        "tools.write_stdin({session_id: 7})": polled,
    }
    records = codex(Prompt("Go."))
    for script, printed in scripts.items():
        records += [
            item(type="custom_tool_call", call_id=script, name="exec", input=script),
            item(
                type="custom_tool_call_output", call_id=script, output=f"Script completed\nOutput:\n{printed}"
            ),
        ]
    run = read(save(tmp_path / "s", records)).calls[0]
    assert (run.ok, run.assumed, run.late) == (ok, assumed, True)


def test_an_event_of_a_session_takes_little_memory(tmp_path):
    (file,) = find([save(tmp_path / "s", pi(Prompt("Go."), *[bash("ls")] * 1500, "Ok."))]).sessions
    file.read()
    tracemalloc.start()
    trace = file.read().trace
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert used / len(trace) < 1100
