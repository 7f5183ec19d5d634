"""The files that `turnproof init` writes. They are kept in `starter/`, with `dot-` for a leading dot."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

from turnproof.documents import read_text
from turnproof.errors import UsageError

STARTER = Path(__file__).with_name("starter")
REQUIREMENTS = ".github/turnproof-requirements.txt"
PULL_REQUESTS = ".github/workflows/turnproof-pr.yml"


def write(project: Path) -> Iterator[str]:
    """Yields a line for each file, and then what to do next."""
    templates = sorted(STARTER.rglob("*.in"))
    files = {
        str(t.relative_to(STARTER).with_suffix("")).replace("dot-", "."): read_text(t) for t in templates
    }
    branch = _default_branch(project)
    files[PULL_REQUESTS] = files[PULL_REQUESTS].replace("DEFAULT-BRANCH", _as_filter(branch))
    files[REQUIREMENTS] = f"turnproof @ {(source := _installed_from())}\n"
    pyproject = project / "pyproject.toml"
    if pyproject.is_file() and "[tool.turnproof" in read_text(pyproject):
        del files["turnproof.toml"]
    kept = []
    for name, text in files.items():
        if os.path.lexists(path := project / name):
            kept.append(name)
            yield f"kept   {name}, which was there already"
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise UsageError(f"Cannot write {name}. {error.filename}: {error.strerror}.") from None
        yield f"wrote  {name}"
    yield "\nNext: `turnproof run --model scripted`, then `turnproof gate`."
    if PULL_REQUESTS not in kept:
        yield f"Pushes to {branch} are checked. If that is not the default branch, change {PULL_REQUESTS}."
    if "noxfile.py" in kept:
        yield "Add `from turnproof import sessions` and `sessions.register()` to noxfile.py."
    if ".gitignore" in kept:
        yield "Have Git ignore .artifacts/."
    if not source.startswith(("https:", "git+https:")):
        yield f"A workflow cannot reach this copy of turnproof. Put a Git URL that it can in {REQUIREMENTS}."


def _default_branch(project: Path) -> str:
    """The remote's. Failing that, one with a usual name, since the current one may be a feature's."""

    def git(*arguments: str) -> list[str]:
        try:
            done = subprocess.run(["git", *arguments], cwd=project, capture_output=True, errors="replace")
        except OSError:
            return []
        return done.stdout.split()

    def names(pattern: str, skipped: int, field: str = "refname") -> list[str]:
        return git("for-each-ref", f"--format=%({field}:lstrip={skipped})", pattern)

    remote = names("refs/remotes/origin/HEAD", 3, "symref") or names("refs/remotes/*/HEAD", 3, "symref")
    current, known = git("branch", "--show-current"), {*names("refs/heads", 2), *names("refs/remotes", 3)}
    usual = [*git("config", "init.defaultBranch"), "main", "master", "trunk", "develop"]
    likely = [name for name in current if name in usual[:-1]] + [name for name in usual if name in known]
    return next(iter(remote + likely + current), "main")


def _as_filter(branch: str) -> str:
    """A workflow reads it as YAML, and then as a pattern."""
    is_plain = re.fullmatch(r"(?!(on|off|yes|no|true|false|null)$)[a-z][a-z0-9/_-]+", branch)
    return branch if is_plain else json.dumps(re.sub(r"[+!]", r"\\\g<0>", branch), ensure_ascii=False)


def _installed_from() -> str:
    """turnproof is in no package index, so its bare name would fetch nothing, or a stranger's package."""
    origin = json.loads(
        distribution("turnproof").read_text("direct_url.json") or '{"url": "file:///REPLACE-ME"}'
    )
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return str(origin["url"])
