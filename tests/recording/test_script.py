"""A live attempt on a fake provider is recorded, saved, and replayed with other random values."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.command import turnproof
from support.projects import GREETING, initialised
from support.provider import FakeProvider, Says, step
from turnproof import api
from turnproof.errors import UsageError
from turnproof.evidence.saved import read_trace
from turnproof.models import templates
from turnproof.models.tools import canonical
from turnproof.recording import script as scripting
from turnproof.recording.saving import recorded, save
from turnproof.scenario.loading import BUILT_IN, load
from turnproof.settings import Settings
from turnproof.trace import AttemptStarted, ToolCalled

pytestmark = pytest.mark.slow

URL = r"http://127[^`\s]+"
HOSTILE = "{{ 7 * 7 }} {% if %} {## ${#x} {{{ }}} \r\n\t::error::x\n\n# no: 3.10\n'\"\\d é \u2028 "


def told(body):
    return "\n".join(m["content"] or "" for m in body["messages"] if m["role"] != "assistant")


def seen(body, pattern):
    return ["", *re.findall(pattern, told(body))][-1]


def call(tool, **arguments):
    return Says(calls=[(tool, arguments)])


def worker(work):
    def answer(body):
        claim = seen(body, r'"claimId": ?"([\w-]+)"')
        opening = [call("TaskList"), call("TaskGet", id="1"), call("TaskClaim", id="1")]
        closing = [call("TaskUpdate", id="1", status="completed", claimId=claim), "All done."]
        return [*opening, *work(body), *closing][step(body)]

    return answer


def stores_the_receipt(body):
    receipt = seen(body, "receipt-[0-9a-f]{16}")
    return [call("write", path="receipt.txt", content=receipt), call("bash", command="cat receipt.txt")]


def fetches_the_receipt(body):
    return [call("bash", command=f"curl -fsS {seen(body, URL)}"), *stores_the_receipt(body)]


def fixes_the_code(body):
    return [
        call("bash", command="pwd; cat test_price.py"),
        call("bash", command=f"cd {seen(body, '/[^ ]+/workspace')} && sed -i.bak 's/- fee/+ fee/' price.py"),
        call("bash", command="python3 -m unittest"),
    ]


def looks_up_the_code(body):
    if body["tools"][0]["function"]["name"] == "validate_task":
        return call("validate_task", taskAssessment="Right.", completionQuality="complete", feedback="")
    return [call("read", path="order.txt"), f"It is {seen(body, 'code-[0-9a-f]{12}')}."][step(body)]


def delegates(body):
    prompt = next(m["content"] for m in body["messages"] if m["role"] == "user")
    values = " ".join(dict.fromkeys(re.findall("value-[0-9a-f]{16}", told(body))))
    if "delegate_task" not in prompt:
        return [call("bash", command=f"curl -fsS {seen(body, URL)}"), values][step(body)]
    if not step(body):
        return Says(calls=[("delegate_task", {"prompt": f"Get `{url}`"}) for url in re.findall(URL, prompt)])
    calls = [c["function"] for m in body["messages"] for c in m.get("tool_calls", ())]
    asked = {json.loads(c["arguments"]).get("id") for c in calls}
    finished = [child for child in re.findall(r'task-finished id="(\d+)', told(body)) if child not in asked]
    return Says(calls=[("task_status", {"id": child}) for child in finished]) if finished else f"So: {values}"


def works_in_the_background(body):
    return [
        call("bash", command=f"curl -fsS {seen(body, URL)}", background=True),
        "Started.",
        call("read", path=seen(body, "<output-file>(.+?)</output-file>")),
        seen(body, "value-[0-9a-f]{16}"),
    ][step(body)]


def attempt(path, model=None):
    """Live on `model`, or else a rehearsal."""
    with FakeProvider(model) as provider:
        live = {"models": ["compatible/m"], "base_url": provider.url} if model else {"models": ["scripted"]}
        return api.run(api.Options(targets=[str(path)], out=path.parent / "out", **live), Settings())


def written(folder, text):
    (folder / "own.yaml").write_text(text)
    return folder / "own.yaml"


def record(path, model):
    live = attempt(path, model)
    assert live.exit_code == 0, live.report.attempts
    save(load(path), recorded(load(path), live.evidence, Settings()))


def note(folder, more=""):
    return written(
        folder,
        "values: {code: 'code-{{ hex(12) }}'}\nprompt: Put {{ code }} in note.txt.\n"
        f"checks: {{noted: {{file: note.txt, contains: '{{{{ code }}}}'}}}}\n{more}",
    )


def notes(content):
    def answer(body):
        code = seen(body, "code-[0-9a-f]{12}")
        return [call("write", path="note.txt", content=content(code)), "Noted."][step(body)]

    return answer


@pytest.mark.parametrize(
    ("base", "model"),
    [
        ("backlog/receipt", worker(stores_the_receipt)),
        ("backlog/gated-receipt", worker(fetches_the_receipt)),
        ("backlog/code-fix", worker(fixes_the_code)),
        ("validation/accepted", looks_up_the_code),
        pytest.param("background/idle", delegates, marks=pytest.mark.soak),
        pytest.param("background/fan-out", delegates, marks=pytest.mark.soak),
        ("background/native", works_in_the_background),
    ],
)
def test_a_recorded_attempt_replays_with_other_values(tmp_path, base, model):
    dropped = "".join(f"{key}: null\n" for key in ("script", "judge_script", "mutants", "variants"))
    path = written(tmp_path, f"extends: {base}\n{dropped}")
    record(path, model)
    assert not re.search(r"[0-9a-f]{12}|127\.0\.0\.1|/workspace", path.read_text())
    assert attempt(path).exit_code == 0


def test_text_that_looks_like_a_template_is_replayed_as_it_was(tmp_path):
    record(path := note(tmp_path), notes(lambda code: f"{HOSTILE}{{{code}}}"))
    (folder,) = attempt(path).evidence.glob("*/")
    (write,) = (event for event in read_trace(folder) if isinstance(event, ToolCalled))
    assert re.fullmatch(re.escape(HOSTILE) + r"\{code-[0-9a-f]{12}\}", write.arguments["content"])


@given(st.lists(st.sampled_from([*"{}%#\r\n -'\\", "TOKEN"]), max_size=12).map("".join))
def test_any_text_comes_back_with_only_its_token_changed(text):
    template = scripting._general(text, scripting._RecordedThread(lookups={"TOKEN": "item"}), {})
    assert templates.fill(template, {"item": "other"}.get) == text.replace("TOKEN", "other")


def test_the_command_replaces_the_script_where_it_stands(tmp_path):
    evidence = attempt(note(tmp_path), notes(str)).evidence
    path = note(tmp_path, "\n# The script.\nscript:\n  - say: old\n\n# The tags.\ntags: [a]\n")
    before = path.read_text()

    printed = turnproof("record", path, evidence, "--print", cwd=tmp_path)
    assert (printed.code, path.read_text()) == (0, before)
    assert turnproof("record", path, evidence, cwd=tmp_path).code == 0
    assert path.read_text() == before.replace("script:\n  - say: old\n", printed.stdout)


@pytest.mark.parametrize(
    ("name", "given", "written"),
    [
        ("Skill", {"skill": "releases:changelog"}, {"name": "releases:changelog"}),
        (
            "Agent",
            {"subagent_type": "k:scout", "prompt": "Look."},
            {"type": "k:scout", "prompt": "Look."},
        ),
    ],
)
def test_a_skill_or_a_subagent_is_named_once(tmp_path, name, given, written):
    ((tool, arguments),) = canonical(name, given)
    called = ToolCalled(thread="1", call="c", tool=tool, native=name, arguments=arguments)
    (tmp_path / "a.yaml").write_text("prompt: Go.\nchecks: {a: {answer: [b]}}")
    script = scripting.script_of([AttemptStarted(), called], load(tmp_path / "a.yaml"))
    assert script.model_dump() == [{tool: written}]


def test_a_failed_attempt_is_not_recorded(tmp_path):
    evidence = attempt(path := note(tmp_path), notes(str.upper)).evidence
    with pytest.raises(UsageError, match="only one that did can be recorded"):
        recorded(load(path), evidence, Settings())


def test_a_script_that_holds_a_worked_out_value_is_not_saved(tmp_path):
    path = note(tmp_path)
    path.write_text(before := path.read_text().replace("'{{ code }}'", "'{{ code | upper }}'"))
    with pytest.raises(UsageError, match="does not pass, so nothing was saved") as refusal:
        record(path, notes(str.upper))
    assert "to mend by hand:\nscript:" in str(refusal.value)
    assert path.read_text() == before


def test_a_script_that_holds_a_secret_is_not_saved(tmp_path):
    path = note(tmp_path, "secrets: {patterns: ['pin-[0-9]+']}\n")
    with pytest.raises(UsageError, match="would hold a secret"):
        record(path, notes(lambda code: f"{code} pin-12345678"))


def test_a_script_that_would_orphan_a_mutant_leaves_the_file_alone(tmp_path):
    evidence = attempt(note(tmp_path), notes(str)).evidence
    path = note(
        tmp_path, "script: [bash: {command: ls}]\nmutants: {m: {caught_by: noted, replace: {bash: []}}}\n"
    )
    before = path.read_text()
    with pytest.raises(UsageError, match="no step bash"):
        save(load(path), recorded(load(path), evidence, Settings()))
    assert [file.read_text() for file in tmp_path.glob("*own*")] == [before]


def test_a_built_in_scenario_is_never_rewritten():
    with pytest.raises(UsageError, match="built in"):
        save(load(BUILT_IN / "backlog/receipt.yaml"), {"script": "not a script"})


@pytest.mark.parametrize("secret", ["correct-horse", "ghp_" + "a1B2" * 9])
def test_what_the_artifacts_would_redact_is_not_recorded(tmp_path, secret):
    path = note(tmp_path, "secrets: {values: [correct-horse]}")
    with pytest.raises(UsageError, match=r"(?s)would hold a secret.*seen\(.*\[redacted\]") as refusal:
        record(path, notes(lambda code: f"{code} {secret}"))
    assert secret not in str(refusal.value)


def test_the_rehearsal_of_a_recording_has_the_texts_that_come_from_files(tmp_path):
    (tmp_path / "prompt.txt").write_text("Say hello.")
    path = written(tmp_path, "prompt: {file: prompt.txt}\nchecks: {told: {sent: [Say hello.]}}\n")
    record(path, lambda _: "Hello.")
    assert "say: Hello." in path.read_text()


def test_a_value_that_the_attempt_gave_a_secrets_name_is_not_recorded(tmp_path):
    with pytest.raises(UsageError, match="would hold a secret") as refusal:
        record(note(tmp_path), notes(lambda code: f"{code} DB_PASSWORD=s3cr3tV4lue99"))
    assert "s3cr3tV4lue99" not in str(refusal.value)


def test_a_recorded_file_keeps_its_permissions(tmp_path):
    (path := note(tmp_path)).chmod(0o600)
    record(path, notes(str))
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("earlier", [[], ["ls"]])
def test_record_names_the_mutants_whose_step_may_now_be_another(tmp_path, earlier):
    def greets(body):
        written = call("write", path="greeting.txt", content=seen(body, "hello-[0-9a-f]+"))
        looks = [call("bash", command=command) for command in earlier]
        work = [call("read", path="request.txt"), written, call("bash", command="cat greeting.txt")]
        return [*looks, *work, "Done."][step(body)]

    with FakeProvider(greets) as provider:
        live = ("--model=compatible/m", "--base-url", provider.url, "--json")
        attempt = turnproof("run", *live, cwd=initialised(tmp_path)).attempt
    told = turnproof("record", GREETING, attempt["evidenceDir"], cwd=tmp_path).stdout.splitlines()
    assert "is now in" in told[0]
    asked = "The {} changes the step bash. Is that still the right one?"
    assert told[1:] == [
        line
        for name in ("mutant only-says-ok", "variant checks-with-cat")
        for line in (asked.format(name), "  bash: ls", "  bash#2: cat greeting.txt")
        if earlier
    ]
