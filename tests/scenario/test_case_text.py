"""A case's text is never read as a command or a pattern."""

import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from support.agents import ALL, bash, passed, rehearsal
from support.live import ANSWERS, events
from support.rehearsals import rehearsed, write
from turnproof.errors import UsageError
from turnproof.prompts import shell
from turnproof.scenario.loading import load

ODD = 'it\'s "a"  $(touch ran) `touch ran` $HOME \\ * [x]+; touch ran #'
# Each prints its text between angle brackets.
PLACES = [
    "printf '<%s>' @",
    "printf %s '<@>'",
    'printf %s "<@>"',
    "printf %s $'<@>'",
    "printf %s \"$(printf '<%s>' @)\"",
    ': "it\'s" \\" $((1 << 2)) `: \\`:\\`` a#b <<<c; printf %s "<@>"',
    "# it's @\nprintf '<%s>' @",
    "head -c -1 <<END\n<@>\nEND",
    "head -c -1 <<'END' # it's\n<@>\nEND",
    ": <<-A <<B\n\tit's\n\tA\n\"\nB\nprintf '<%s>' @",
]


@settings(max_examples=20, deadline=None)
@given(st.text("a \n\\'\"$`()#*;!é"))
@example(ODD)
def test_bash_reads_a_text_as_it_was_wherever_it_is_put(tmp_path_factory, text):
    script = "\n".join(PLACES).split("@")
    command = shell.joined(script, [text] * (len(script) - 1))
    ran = subprocess.run(
        ["bash", "-c", command], capture_output=True, text=True, cwd=tmp_path_factory.mktemp("sh")
    )
    assert (ran.stdout, ran.stderr) == (f"<{text}>" * len(PLACES), "")


def scenario_for(tmp_path, text, **keys):
    return load(write(tmp_path, **ANSWERS | {"cases": [{"name": "one", "text": text}]} | keys)).scenario


@pytest.mark.parametrize(
    ("setup", "filled"),
    [
        ("ls {{ text }} {{ own }}", "ls 'a b' -l -a"),
        ("ls {{ text | quoted }}", "ls 'a b'"),
        ("ls {{ text | as_code }}", "ls a b"),
        ("{{ text }}", "a b"),
        ("ls {{ text | upper }} {{ made }}", "ls 'A B' 'a b.txt'"),
        ("ls {{ own if text else '' }}", "ls -l -a"),
        ("ls {% for one in [text] %}{{ one }}{% endfor %}", "ls 'a b'"),
        ("{% set all %}ls {{ text }}{% endset %}cd . && {{ all }}", "cd . && ls 'a b'"),
    ],
)
def test_only_the_cases_text_is_quoted_and_only_once(tmp_path, setup, filled):
    values = {"own": "-l -a", "made": "{{ text }}.txt"}
    assert scenario_for(tmp_path, "a b", values=values, setup=setup).setup == filled


@pytest.mark.parametrize("setup", ["echo `ls {{ text }}`", "echo $(({{ text }}))", "cat <<b\n{{ text }}\nb"])
def test_a_text_that_cannot_be_quoted_is_refused(tmp_path, setup):
    with pytest.raises(UsageError, match="the case's text"):
        scenario_for(tmp_path, "a\nb", setup=setup)


def test_a_text_stays_text_in_commands_patterns_and_fakes(tmp_path):
    verdict = rehearsed(
        tmp_path,
        cases=[{"name": "odd", "text": ODD}],
        prompt="Go.",
        setup="printf %s {{ text }} > before",
        fakes={"notify": [{"args": "send {{ text }}"}]},
        checks={
            "set-up": {"file": "before", "equals": "{{ text }}"},
            "same": {"command": 'test "$(cat after)" = "{{ text }}" && test ! -e ran'},
            "matched": {"file": "after", "matches": "^{{ text }}$"},
            "sent": {"count": {"tool": "notify", "arguments": {"args": "* {{ text }}"}}, "exactly": 1},
        },
        script=[bash("printf %s '{{ text }}' > after; notify send {{ text | quoted }}")],
    ).verdict
    assert verdict.status == "passed", verdict.message


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("{{ text }}", " /a"),
        ("{{ made | trim }} now", " /a now"),
        ("/go {{ text }}", "/go /a"),
        ("{{ own }} {{ text }}", "/go /a"),
        ("/go", "/go"),
    ],
)
def test_only_the_authors_slash_begins_a_command(tmp_path, written, sent):
    values = {"own": "/go", "made": " {{ text }}"}
    assert scenario_for(tmp_path, "/a", values=values, prompt=written).prompt == sent
    turns = [{"restart": True}, {"say": written}]
    assert (
        scenario_for(tmp_path, "/a", values=values, prompt=None, turns=[{"say": "Hi."}, *turns]).turns[2].say
        == sent
    )


@pytest.mark.parametrize("agent", ALL)
def test_a_slash_from_a_case_or_a_model_reaches_the_model(tmp_path, agent):
    command = "Say other-words."
    scenario = ANSWERS | {
        "cases": [{"name": "slash", "text": "/own first"}],
        "files": {
            f"{folder}/own.md": command
            for folder in (".pi/prompts", ".claude/commands", ".opencode/commands")
        },
        "prompt": "{{ text }}",
        "host_tools": ["delegate_task"],
        "script": [
            {"when": "/own first", "steps": [{"delegate_task": {"prompt": "/own second"}}]},
            {"steps": []},
        ],
    }
    requests = events(passed(rehearsal(tmp_path, agent, scenario).attempt), "model-requested")
    told = "\n".join(prompt for request in requests for prompt in request["prompts"])
    assert ("/own first" in told, "/own second" in told, "<command-name>" in told) == (True, True, False)


def never(**arguments):
    return {"checks": {"c": {"never": {"tool": "gh", "arguments": arguments}}}, "fakes": {"gh": [{}]}}


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        (never(args="pr {{ text }}"), "in_glob"),
        (never(args={"matches": "(?i){{ text }}"}), "literally"),
        ({"values": {"made": "grep {{ text }} f"}, "setup": "{{ made }}"}, "quoted"),
    ],
)
def test_text_that_could_be_meant_as_code_is_refused_where_a_guess_would_pass(tmp_path, keys, advice):
    with pytest.raises(UsageError, match=advice):
        scenario_for(tmp_path, "merge*", **keys)


def test_a_value_that_is_quoted_already_is_not_quoted_again(tmp_path):
    values = {"one": "{{ text | quoted }}", "all": "ls {{ text | quoted }}"}
    for setup in ("ls {{ one }}", "{{ all }}"):
        assert scenario_for(tmp_path, "a b", values=values, setup=setup).setup == "ls 'a b'"


@pytest.mark.parametrize(
    ("text", "keys", "run"),
    [
        ("pr merge*", never(args="{{ text }}"), "pr merge 1"),
        ("$5 (net)", never(args={"matches": "{{ text }}"}), "'$5 (net)'"),
        ("merge|close", never(args={"matches": "{{ text }}"}), "pr close"),
        ("Why?", {"checks": {"c": {"every": "gh", "arguments": {"args": "say {{ text }}"}}}}, "say WhyX"),
    ],
)
def test_a_pattern_from_a_case_can_fail(tmp_path, text, keys, run):
    keys = never() | keys | {"cases": [{"name": "one", "text": text}], "script": [bash(f"gh {run}")]}
    assert rehearsed(tmp_path, prompt="Go.", **keys).verdict.failed_checks == ("c",)


def test_a_prompt_may_take_a_cases_path_apart(tmp_path):
    prompt = "{{ text }} in {{ text.split('/')[1] }}"
    assert scenario_for(tmp_path, "/etc/hosts", prompt=prompt).prompt == " /etc/hosts in etc"
