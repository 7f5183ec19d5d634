"""Models for the independent provider to play, and a scratch project to run them in."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

from support.command import turnproof
from support.provider import Says, step

DUTIFUL = ("TaskList", "TaskGet", "TaskClaim", "write", "bash", "TaskUpdate")
ANSWERS = {"prompt": "Do it.", "checks": {"done": {"answer": ["Done"]}}}


def seen(pattern, body):
    found = re.search(pattern, json.dumps(body["messages"]))
    return found[0] if found else "unseen"


def call(body, tool, arguments):
    """A call of a tool, under the name that this agent gives it."""
    offered = [entry["function"]["name"] for entry in body["tools"]]
    return next((name for name in offered if name.endswith(f"_{tool}")), tool), arguments


def worker(*steps):
    """A model for backlog/receipt. A step is a tool's name, text to say, or a list of both."""

    def answer(body):
        receipt, claim = seen("receipt-[0-9a-f]{16}", body), seen(r"tpclaim_[\w-]{32}", body)
        task = {"id": "1"}
        calls = {name: (name, task) for name in ("TaskGet", "TaskClaim", "LoopUpdate", "LoopDelete")} | {
            "TaskList": ("TaskList", {}),
            "write": ("write", {"path": "receipt.txt", "content": receipt}),
            "write wrongly": ("write", {"path": "receipt.txt", "content": "receipt-0123456789abcdef"}),
            "bash": ("bash", {"command": "cat receipt.txt"}),
            "TaskUpdate": ("TaskUpdate", task | {"status": "completed", "claimId": claim}),
            "TaskUpdate unclaimed": ("TaskUpdate", task | {"status": "completed"}),
        }
        now = steps[step(body)] if step(body) < len(steps) else "Done."
        parts = [now] if isinstance(now, str) else now
        text = " ".join(part for part in parts if part not in calls)
        return Says(text, [call(body, *calls[part]) for part in parts if part in calls])

    return answer


def shell(*commands, then="Done."):
    """A model that runs each command, and then answers."""

    def answer(body):
        if step(body) < len(commands):
            return Says(calls=[("bash", {"command": commands[step(body)]})])
        return then(body) if callable(then) else then

    return answer


def by_model(models):
    return lambda body: models[body["model"]](body)


def rates(quality, feedback=""):
    verdict = {"taskAssessment": f"It is {quality}.", "completionQuality": quality, "feedback": feedback}
    return Says(calls=[("validate_task", verdict)])


def is_judge(body):
    return any(tool["function"]["name"] == "validate_task" for tool in body.get("tools", ()))


def naming(provider, *models):
    return ["--base-url", provider.url, *(f"--model=compatible/{model}" for model in models or ["m"])]


class Project:
    def __init__(self, path: Path, settings="", **scenarios):
        self.path = path
        self.out = path / ".artifacts"
        (path / "scenarios").mkdir(parents=True, exist_ok=True)
        (path / "turnproof.toml").write_text(settings)
        for name, scenario in scenarios.items():
            self.write(name, scenario)

    def write(self, name, scenario):
        (self.path / f"scenarios/{name}.yaml").write_text(json.dumps(scenario, indent=1))

    def __call__(self, *arguments, **options):
        return turnproof(*arguments, cwd=self.path, **options)

    def run(self, provider, *arguments, models=(), **options):
        return self("run", "--json", *naming(provider, *models), *arguments, **options)

    @property
    def artifacts(self):
        """The newest invocation's."""
        return max(self.out.rglob("report.json"), key=lambda file: file.parent.name).parent


def by_name(attempts):
    return {attempt["model"].removeprefix("compatible/"): attempt for attempt in attempts}


def standing(attempt):
    return attempt["status"], attempt["cause"]


def events(attempt, kind):
    lines = Path(attempt["evidenceDir"], "trace.jsonl").read_bytes().splitlines()
    return [event for event in map(json.loads, lines) if event["event"] == kind]


def assert_complete(folder):
    """All four reports are there, and JUnit agrees with report.json, which is returned."""
    report = json.loads((folder / "report.json").read_text())
    cases = list(ElementTree.parse(folder / "junit.xml").iter("testcase"))
    counts = report["counts"]
    assert len({case.get("name") for case in cases}) == len(cases) == counts["total"]
    found = [sum(case.find(kind) is not None for case in cases) for kind in ("failure", "skipped", "error")]
    assert found == [counts["failed"] - counts["forgiven"], counts["forgiven"], counts["errors"]]
    assert (folder / "summary.md").read_text().strip()
    assert (folder / "report.html").read_text().rstrip().endswith("</html>")
    return report
