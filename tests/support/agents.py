"""One scenario on any of the five agents."""

import pytest

from support.live import Project

REAL = [pytest.param(agent, marks=pytest.mark.agents) for agent in ("pi", "claude", "codex", "acp")]
ALL = ["builtin", *REAL]


def bash(command, **more):
    return {"bash": {"command": command, **more}}


def rehearsal(tmp_path, agent, scenario, *arguments, settings="", **options):
    project = Project(tmp_path / "project", settings, case=scenario)
    ran = project("run", "--json", "--model=scripted", "--agent", agent, *arguments, **options)
    assert ran.stdout, ran.output
    return ran


def passed(attempt):
    assert attempt["status"] == "passed", (attempt["message"], attempt["calls"], attempt["notes"])
    return attempt
