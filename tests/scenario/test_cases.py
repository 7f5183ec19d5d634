import csv
import io
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.agents import bash, rehearsal
from support.live import Project
from support.rehearsals import write
from turnproof.errors import UsageError
from turnproof.scenario.loading import load

pytestmark = pytest.mark.slow

TABLE = {
    "prompt": "{{ prompt }}",
    "checks": {"said": {"answer": ["{{ reply }}"]}},
    "script": [{"say": "{{ reply }}"}],
}
CLEAN = 'name,prompt,reply\none,"Say {{ hi }}, twice; now",é\ntwo,"A ""b""\nc",1.10\n'
EXPECTED = [("one", "Say {{ hi }}, twice; now", "é"), ("two", 'A "b"\nc', "1.10")]
SEMICOLONS = 'name;prompt;reply\none;"Say {{ hi }}, twice; now";é\ntwo;"A ""b""\nc";1.10\n'


def read(folder, content, name="cases.csv", **keys):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    files = load(write(folder, **TABLE | {"cases": name} | keys)).each_case()
    return [(file.case_name, file.scenario.prompt, file.scenario.checks["said"].answer[0]) for file in files]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        SEMICOLONS,
        "Skill,Name,Owner\n"
        + CLEAN.replace("reply", "reply,Notes (optional)").replace("é", "é,").replace("1.10", "1.10,"),
        f"sep=;\n{SEMICOLONS}",
        "Prompts, by name;;\n;;\n" + SEMICOLONS.replace("\ntwo", "\n;;\n\ntwo") + ";;\n",
        "Name\n\n" + CLEAN.replace("name,prompt,reply", '"Name", Prompt , REPLY,,'),
        SEMICOLONS.replace(";", "\t").replace("twice\t", "twice;"),
    ],
)
def test_a_table_as_spreadsheets_save_it_gives_the_same_cases(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


def test_json_lines_and_a_list_give_the_same_cases(tmp_path):
    lines = [json.dumps(dict(zip(("name", "prompt", "reply"), row, strict=True))) for row in EXPECTED]
    assert read(tmp_path, "\n\n".join(lines).replace('"1.10"', "1.10"), "cases.jsonl") == EXPECTED
    path = write(tmp_path, **TABLE, cases=list(map(json.loads, lines)))
    path.write_text(path.read_text().replace('"1.10"', "1.10"))
    assert [file.case.values["reply"] for file in load(path).each_case()] == ["é", "1.10"]


cell = st.text("ab ,;\t|\"'\n{}%é", min_size=1).map(str.strip).filter(bool)


@given(prompt=cell, reply=cell, separator=st.sampled_from(",;\t"))
def test_any_text_comes_through_a_table_unchanged(tmp_path_factory, prompt, reply, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(
        [("name", "prompt", "reply"), ("a", prompt, reply)]
    )
    assert read(tmp_path_factory.mktemp("table"), text.getvalue()) == [("a", prompt, reply)]


@pytest.mark.parametrize(
    ("content", "keys", "told"),
    [
        ("title,prompt\na,b", {}, "no header has a column `name`"),
        ("name,prompt,reply\n", {}, "there is no case"),
        ("name,prompt,reply\na,b, and c,d", {}, "cases.csv:2: this row has a cell under no heading"),
        ("name,prompt,reply\na,b,c\n\na,d,e", {}, "cases.csv:4: the case on line 2 has this name too"),
        ("name,prompt,reply\n,b,c", {}, "cases.csv:2: a case needs a `name`"),
        ('name,prompt,reply\na,"b,c\nd,e,f', {}, "cases.csv:2: not valid CSV"),
        ("name,prompt,Prompt\na,b,c", {}, "two columns"),
        ("name,prompt,reply\na,b,c\nd,e,", {}, "this text is empty.\n.*cases.csv:3: That is in the case d"),
        (
            "name,prompt,reply,note\na,b, and c,d\ne,f,g",
            {},
            "cases.csv:3: this row ends before the column note",
        ),
        (
            "name,prompt,reply\na,b,yes\nc,d,yse",
            {"checks": {"said": {"runs": 1, "case": {"reply": "yes"}}}},
            "csv:3: reply: write yes or no",
        ),
        (CLEAN.encode("utf-16"), {}, "not UTF-8"),
        ("name\n" + "\n".join(map(str, range(5001))), {}, "the limit of 5,000"),
        (CLEAN, {"checks": {"said": {"answer": ["a"], "case": {"reply": "e"}}}}, "this fits no case"),
        (CLEAN, {"checks": {"said": {"answer": ["a"], "case": {"replay": "é"}}}}, "Did you mean `reply`"),
        (
            CLEAN,
            {"checks": {"said": {"answer": ["a"], "case": {"reply": "é"}}}},
            "nothing could fail.*\n.*case two",
        ),
    ],
    ids=range(15),
)
def test_a_table_that_is_unclear_is_refused_with_the_cause(tmp_path, content, keys, told):
    with pytest.raises(UsageError, match=told):
        read(tmp_path, content, **keys)


ACTS = {
    "values": {"acts": "false"},
    "cases": [
        {"name": "one", "prompt": "Act.", "acts": "TRUE"},
        {"name": "two", "prompt": "Act again.", "acts": True},
        {"name": "three", "prompt": "Rest."},
    ],
    "prompt": "{{ prompt }}",
    "checks": {
        "acts": {"case": {"acts": True}, "count": "bash", "exactly": 1},
        "rests": {"case": {"acts": False}, "never": "bash"},
    },
    "script": [{"case": {"acts": True}, "steps": [bash("ls")]}, {"steps": [{"say": "No."}]}],
    "harmless": {"prose first": "It is allowed.", "empty bash": "Any command will do."},
}


def test_each_case_is_a_cell_with_its_own_checks_in_run_check_and_record(tmp_path):
    ran, project = rehearsal(tmp_path, "builtin", ACTS), Project(tmp_path / "project")
    expected = [("one", ["acts"]), ("two", ["acts"]), ("three", ["rests"])]
    assert [(a["case"], a["passedChecks"]) for a in ran.attempts] == expected
    evidence = ran.attempts[0]["evidenceDir"].rpartition("/")[0]
    assert [
        (a["case"], a["passedChecks"]) for a in project("check", "case", evidence, "--json").attempts
    ] == expected
    recorded = project("record", "case", evidence, "--print")
    assert re.search(
        r"- one\s+- two\s+steps:\s+- bash.*- three\s+steps:\s+- say: No", recorded.output, re.DOTALL
    )


@pytest.mark.parametrize(
    "script", [ACTS["script"], [{"when": "Act", "steps": [bash("ls")]}, {"steps": [{"say": "No."}]}]]
)
def test_the_gate_rehearses_every_case_and_mutates_one_of_each_kind(tmp_path, script):
    gated = Project(tmp_path, case=ACTS | {"script": script})("gate", "--verbose")
    assert gated.code == 0, gated.output
    assert gated.output.count("its own script") == 3
    assert sorted(re.findall(r"ok .*\[(\w+)\]: mutant (.+) \(neg", gated.output)) == [
        ("one", "drop bash"),
        ("three", "call bash"),
    ]


def test_a_mutant_that_no_case_plays_fails_the_gate_and_a_neighbours_bad_case_does_not(tmp_path):
    script = [{"when": "never said", "steps": [{"read": {"path": "f"}}]}, *ACTS["script"]]
    mutants = {"idle": {"caught_by": "acts", "replace": {"read": []}}}
    checks = ACTS["checks"] | {"untripped": {"python": "../c.py:fine"}}
    broken = TABLE | {"cases": [{"name": "a", "prompt": "b", "reply": "c"}, {"name": "d"}]}
    project = Project(
        tmp_path, case=ACTS | {"script": script, "mutants": mutants, "checks": checks}, other=broken
    )
    (tmp_path / "c.py").write_text("def fine(transcript): pass")
    gated = project("gate", "scenarios/case.yaml")
    assert (gated.code, "mutant idle\n      No case plays" in gated.output) == (1, True), gated.output
