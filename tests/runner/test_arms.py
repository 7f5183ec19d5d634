import subprocess

import pytest

from support.agents import ALL, bash, passed, rehearsal
from support.live import Project, events, naming, standing
from support.provider import FakeProvider
from turnproof import api

pytestmark = pytest.mark.slow

READS = {
    "values": {"tone": "plain"},
    "files": {"AGENTS.md": "the scenario's"},
    "setup": "cp AGENTS.md copy || echo none > copy; echo spoilt > AGENTS.md",
    "prompt": "Be {{ tone }}.",
    "checks": {"new": {"answer": ["new {{ '{{' }} rules"]}},
    "script": [
        bash('echo "<$(cat AGENTS.md)|$(cat copy)|$MODE>"'),
        {"say": "{{ seen('Be (\\w+)') }} {{ seen('<([^<>]*\\|.*)>') }}"},
    ],
}
SETTINGS = """
[arms.old]
files = { "AGENTS.md" = { git = "main" } }
[arms.new]
files = { "AGENTS.md" = { file = "AGENTS.md" } }
values = { tone = "brief" }
env = { MODE = "on" }
[arms.bare]
files = { "AGENTS.md" = false }
extensions = []
"""


def committed(path, text="old rules"):
    path.mkdir(exist_ok=True)
    (path / "AGENTS.md").write_text(text)
    git = (
        "git init -qb main && git add AGENTS.md && git -c user.name=a -c user.email=a@a.invalid commit -qm a"
    )
    subprocess.run(git, shell=True, cwd=path, check=True)
    (path / "AGENTS.md").write_text("new {{ rules")


@pytest.mark.parametrize("agent", ALL)
def test_an_arm_overrides_files_values_and_the_agent_in_each_case(tmp_path, agent):
    committed(tmp_path / "project")
    scenario = READS | {"cases": [{"name": "a"}, {"name": "b", "tone": "{{ warm }}"}]}
    ran = rehearsal(
        tmp_path, agent, scenario, "--arm=old", "--arm=new", "--arm=bare", "--case=a", settings=SETTINGS
    )
    old, new, bare = ran.attempts
    assert [(a["case"], a["arm"], a["revision"]) for a in ran.attempts] == [
        ("a", arm, None) for arm in ("old", "new", "bare")
    ]
    assert ran.json["plan"]["arms"] == [["old", "new", "bare"]]
    assert "plain old rules|old rules|" in old["message"]
    assert "plain |none|" in bare["message"]
    assert agent == "claude" or "old rules" in str(events(old, "model-requested")[0])
    assert "brief new {{ rules|new {{ rules|on" in events(passed(new), "said")[-1]["text"]


def test_a_matrix_names_arms_and_a_live_run_needs_the_script_to_pass_under_only_one(tmp_path):
    committed(tmp_path)
    matrix = (
        '[[matrix]]\nmodels = ["compatible/m"]\narms = ["old", "bare", "new"]\nexclude = [{ arm = "bare" }]'
    )
    with FakeProvider(lambda _: "No.") as provider:
        project = Project(tmp_path, SETTINGS + matrix, case=READS)
        ran = project("run", "--json", "--matrix", "--base-url", provider.url)
        assert [(a["arm"], *standing(a)) for a in ran.attempts] == [
            (arm, "failed", "contract") for arm in ("old", "new")
        ]
        assert standing(project("run", "--json", "--arm=old", *naming(provider)).attempt) == (
            "error",
            "invalid",
        )


@pytest.mark.parametrize(
    ("arm", "told"),
    [
        ('files = { "AGENTS.md" = { git = "absent" } }', "Git knows no revision absent"),
        ('files = { "OTHER.md" = { git = "main" } }', "main has no file"),
        ('files = { "a" = { file = "absent" } }', "absent cannot be read"),
        ('files = { "../a" = "text" }', "leaves the workspace"),
        ('files = { "a" = { path = "b" } }', "turnproof.toml:2"),
        ('values = { tome = "brief" }', "the value tome, which no selected scenario uses"),
    ],
)
def test_an_arm_that_cannot_be_had_or_would_change_nothing_is_refused(tmp_path, monkeypatch, arm, told):
    committed(tmp_path)
    monkeypatch.chdir(Project(tmp_path, f"[arms.a]\n{arm}", case=READS).path)
    with pytest.raises(api.UsageError, match=told):
        api.plan(api.Options(models=["scripted"], arms=["a"]))


def test_a_tool_that_an_arm_takes_away_is_a_failure_of_that_arm_and_no_error(tmp_path):
    scenario = {
        "prompt": "Go.",
        "checks": {"used": {"count": "lookup", "exactly": 1}},
        "script": [{"lookup": {}}],
    }
    ran = rehearsal(
        tmp_path, "builtin", scenario, "--arm=bare", "--arm=same", settings=SETTINGS + "[arms.same]"
    )
    assert list(map(standing, ran.attempts)) == [("failed", "contract"), ("error", "unsupported")]


def test_an_arm_as_a_mutant_must_be_caught(tmp_path):
    committed(tmp_path)
    mutants = {"stale": {"arm": "old"}, "same": {"arm": "new", "caught_by": "new"}}
    gated = Project(tmp_path, SETTINGS, case=READS | {"mutants": mutants, "harmless": {"*": "Not tried."}})(
        "gate", "--arm=new"
    )
    assert [line for line in gated.stdout.splitlines() if line.startswith("FAIL")] == [
        "FAIL  scenarios/case: mutant same (negative control)"
    ]
