import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.artifacts import invoke, junit_suite, plan
from turnproof.reports.junit import JunitCase, write_cases

# The attributes that Jenkins's junit-10 schema allows on the elements that are written.
ALLOWED = {
    "testsuites": {"name", "time", "tests", "failures", "errors"},
    "testsuite": {"name", "time", "tests", "failures", "errors", "skipped"},
    "testcase": {"name", "time", "classname"},
    "system-out": set(),
} | {tag: {"type", "message"} for tag in ("failure", "error", "skipped")}
TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}
text = st.text(st.characters() | st.sampled_from("\x1b[\0\ud800\ufffe\uffff<&]>"), max_size=20)


def assert_valid(file):
    root = ElementTree.parse(file).getroot()
    for element in root.iter():
        assert set(element.attrib) <= ALLOWED[element.tag]
    for element in (root, root[0]):
        assert re.fullmatch(r"\d+\.\d{3}", element.get("time"))
        for total, tag in [("tests", "testcase"), ("failures", "failure"), ("errors", "error")]:
            assert int(element.get(total)) == len(list(root.iter(tag)))
    names = [case.get("name") for case in root[0]]
    assert len(set(names)) == len(names)


@given(
    st.lists(
        st.builds(JunitCase, text, st.sampled_from(list(TAGS)), text, text, st.floats(0, 1e5)), max_size=5
    )
)
def test_any_text_gives_valid_junit_that_keeps_every_outcome(tmp_path_factory, cases):
    file = tmp_path_factory.getbasetemp() / "any.xml"
    write_cases(file, "suite", cases)
    assert_valid(file)
    assert [case[0].tag for case in ElementTree.parse(file).iter("testcase")] == [
        TAGS[c.outcome] for c in cases
    ]


@pytest.mark.parametrize("message", ["", "\x1b[0m\0"])
@pytest.mark.parametrize("outcome", TAGS)
def test_an_empty_message_is_never_a_pass(tmp_path, outcome, message):
    write_cases(tmp_path / "junit.xml", "suite", [JunitCase("a", outcome, message)])
    assert junit_suite(tmp_path)[0][0].tag == TAGS[outcome]


def test_a_pass_cannot_hide_a_failure_of_the_same_name(tmp_path):
    write_cases(
        tmp_path / "junit.xml",
        "s",
        [JunitCase("a", "failed"), JunitCase("a (2)", "passed"), JunitCase("a", "passed")],
    )
    assert [case.get("name") for case in junit_suite(tmp_path)] == ["a", "a (2)", "a (3)"]


def test_each_attempt_is_a_case_that_shows_its_outcome_and_rehearsal(tmp_path):
    _, folder = invoke(tmp_path, plan(3, model="scripted", rehearsal=True), ["passed", "failed", "error"])
    assert_valid(folder / "junit.xml")
    passed, failed, error = cases = junit_suite(folder)
    assert passed.get("name") == "backlog/receipt [pi, scripted] #1 (rehearsal)"
    assert all("validationOutcome: skipped" in case.findtext("system-out") for case in cases)
    assert "expected: TaskClaim" in failed.findtext("failure")
    assert error.find("error").get("type") == "provider"
