"""Where a provider's key goes, and what a kill or a full disk leaves behind."""

import os
import signal
import subprocess
import time
from pathlib import Path
from urllib.parse import unquote

import psutil
import pytest

from support.artifacts import everything_in
from support.command import TURNPROOF, run
from support.driving import drivers
from support.live import ANSWERS, Project, assert_complete, naming, standing
from support.provider import FakeProvider, Status
from support.sandboxes import needs, wait_until_gone

pytestmark = pytest.mark.slow

KEYS = {
    "A_KEY": "dummy-first-5f1c9a7e3b",
    "B_KEY": "dummy-second-8d2e4c6a0f",
    "TURNPROOF_API_KEY": "dummy-third-7b3d",
}


@pytest.mark.parametrize(
    ("models", "how", "sent"),
    [
        ("a b", "variable", []),
        ("a compatible", "variable", ["TURNPROOF_API_KEY"]),
        ("a b compatible", "option", ["TURNPROOF_API_KEY"]),
        ("a compatible --shard=1/2", "option", []),
        ("b", "option", ["B_KEY"]),
        ("a b", "option", None),
        ("a b --shard=1/2", "option", None),
        ("a --judge-model=b/m", "option", None),
    ],
)
def test_a_key_goes_only_to_its_own_vendors_server(tmp_path, models, how, sent):
    with FakeProvider(lambda _: "Done.") as own, FakeProvider(lambda _: "Done.") as named:
        settings = "".join(
            f'vendors.{name} = {{base_url = "{own.url}", key_variable = "{name.upper()}_KEY"}}\n'
            for name in "ab"
        )
        project = Project(
            tmp_path, settings, say=ANSWERS | ({"criteria": "Any."} if "judge" in models else {})
        )
        arguments = [word if word[0] == "-" else f"--model={word}/m" for word in models.split()]
        env = KEYS | ({"TURNPROOF_BASE_URL": named.url} if how == "variable" else {})
        ran = project("run", "--json", *arguments, *["--base-url", named.url] * (how == "option"), env=env)
    assert [request.headers["authorization"] for request in named.requests] == [
        f"Bearer {KEYS[name]}" for name in sent or ()
    ]
    if sent is None:
        assert (ran.code, own.requests, "the keys of a and b" in ran.stderr) == (2, [], True)
        return
    servers = {model["model"]: model["servers"] for model in ran.json["models"]}
    meant = "compatible/m" if "compatible" in models else f"{models}/m"
    assert servers == {
        model: [(named if model == meant else own).url.removesuffix("/v1")] for model in servers
    }
    assert all(server in (project.artifacts / "summary.md").read_text() for (server,) in servers.values())


@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize("query", ["key=Zq8%2Fv1Xw4Tn7", "api-version=2026-10-21&code=Zq8%2Fv1Xw4Tn7"])
def test_a_key_in_a_base_urls_query_is_a_secret(tmp_path, status, query):
    echo = f"No route for ?{query}, or {unquote(query)}"
    project = Project(tmp_path, say=ANSWERS)
    with FakeProvider(lambda _: echo if status == 200 else Status(status, echo)) as provider:
        ran = project("run", "--model=compatible/m", "--base-url", f"{provider.url}?{query}")
    assert provider.requests[0].path.endswith(query)
    everything = ran.output + everything_in(tmp_path) + everything_in(Path(os.environ["XDG_STATE_HOME"]))
    assert ("No route for" in ran.output, "v1Xw4Tn7" in everything) == (True, False)


def test_a_command_that_gives_text_has_no_provider_key(tmp_path):
    scenario = ANSWERS | {"prompt": {"command": "env >seen; echo Go."}, "script": [{"say": "Done."}]}
    env = KEYS | {
        "OPENAI_API_KEY": "dummy-openai-3e5a7c9b1d",
        "COPY": "Bearer dummy-openai-3e5a7c9b1d",
        "OWN": "kept",
    }
    project = Project(
        tmp_path, 'vendors.a.key_variable = "A_KEY"\nvendors.b.key_variable = "B_KEY"', say=scenario
    )
    assert project("run", "--model", "scripted", env=env).code == 0
    seen = (tmp_path / "scenarios/seen").read_text()
    assert ("OWN=kept" in seen, "dummy-" in seen) == (True, False)


@pytest.mark.parametrize("server", [False, True])
@pytest.mark.parametrize("agent", drivers("builtin", "pi", "claude", "codex"))
def test_a_kill_leaves_no_key_and_no_temporary_folder(tmp_path, agent, server):
    key, temporary, state = "dummy-provider-key-9c4e1f7a2b", tmp_path / "tmp", tmp_path / "state"
    temporary.mkdir()
    script = [{"bash": {"command": "cat given"}}, {"bash": {"command": "touch waiting; sleep 600"}}]
    project = Project(
        tmp_path, leak=ANSWERS | {"files": {"given": f"it is {key}"}, "script": script, "server": server}
    )
    env = os.environ | {"OPENAI_API_KEY": key, "XDG_STATE_HOME": str(state), "TMPDIR": str(temporary)}
    with subprocess.Popen(
        [*TURNPROOF, "run", "--model=scripted", "--agent", agent], cwd=project.path, env=env
    ) as process:
        while process.poll() is None and not list(temporary.glob("*/*/workspace/waiting")):
            time.sleep(0.02)
        (launcher,) = psutil.Process(process.pid).children()
        process.kill()
    wait_until_gone(launcher.pid)
    assert process.returncode == -signal.SIGKILL
    assert "it is ***" in everything_in(state) and key[6:] not in everything_in(state)
    assert not list(temporary.iterdir())


# The test's own small disk is mounted on --out, in a namespace of its own. The first request fills it.
FULL_DISK = """
mkdir out; mount -t tmpfs -o size=1m tmpfs out
(read line <fill; cat /dev/zero >out/filler; echo >filled) 2>/dev/null &
"$@" --out out >run.json; rm out/filler
"$1" -m turnproof report out --json >report.json; cp -r out copy
"""


@needs("namespaces")
def test_a_full_out_stops_the_spending_and_report_recovers_the_verdicts(tmp_path):
    def answer(_):
        if len(provider.requests) == 1:
            (tmp_path / "fill").write_text("\n")
            (tmp_path / "filled").read_text()
        return "Done."

    project = Project(tmp_path, say=ANSWERS)
    for name in ("fill", "filled"):
        os.mkfifo(tmp_path / name)
    with FakeProvider(answer) as provider:
        run(
            "unshare",
            "-Urm",
            "sh",
            "-c",
            FULL_DISK,
            "sh",
            *TURNPROOF,
            "run",
            "--json",
            *naming(provider),
            "--repeat=20",
            "--jobs=1",
            cwd=tmp_path,
        )
    assert len(provider.requests) == 1
    recovered = assert_complete(next((tmp_path / "copy").iterdir()))
    assert next(map(standing, recovered["attempts"])) == ("passed", None)
    assert (
        recovered["counts"]["errors"],
        recovered["problems"],
        bool(recovered["attempts"][0]["traceFile"]),
    ) == (19, [], True)

    elsewhere = project("report", Path(recovered["attempts"][0]["evidenceDir"]).parent, "--json")
    assert (elsewhere.code, elsewhere.json["counts"]["passed"]) == (3, 1)
    assert assert_complete(project.artifacts) == elsewhere.json
