"""The variables that an agent starts with. Nothing reaches it unless it is named here or in its policy."""

import os
import shutil
from functools import cache
from pathlib import Path

from turnproof.errors import Fault
from turnproof.sandbox.policy import FIRST_FOLDER, PATH_SCRIPT, Policy
from turnproof.sandbox.readable import machine
from turnproof.sandbox.toolchains import rustup_home

_INHERITED = (
    "TZ",
    "USER",
    "LOGNAME",
    "LD_LIBRARY_PATH",
    "JAVA_HOME",
    "GOROOT",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "RBENV_ROOT",
    "RBENV_VERSION",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
)
_FIXED = {
    "LC_CTYPE": "C.UTF-8",  # With LANG, each program would load eleven more categories that change nothing.
    "TERM": "dumb",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "turnproof",
    "GIT_AUTHOR_EMAIL": "agent@turnproof.invalid",
    "GIT_COMMITTER_NAME": "turnproof",
    "GIT_COMMITTER_EMAIL": "agent@turnproof.invalid",
}


def environment(policy: Policy) -> dict[str, str]:
    path = machine().path
    own = {"PATH": path, "SHELL": bash(path)}
    own |= {"HOME": str(policy.inside(policy.home)), "TMPDIR": str(policy.inside(policy.tmp))}
    for folder in path.split(os.pathsep):
        if folder.endswith("/.cargo/bin"):  # rustup would look for its toolchains in the fresh home.
            own["RUSTUP_HOME"] = str(rustup_home(Path(folder).parent))
    passed = {name: os.environ[name] for name in (*_INHERITED, *policy.pass_env) if name in os.environ}
    variables = _FIXED | own | passed | policy.env
    if first := policy.first_on_path:  # A login shell resets PATH, and reads BASH_ENV afterwards.
        variables["PATH"] = f"{first}{os.pathsep}{variables['PATH']}"
        variables |= {"BASH_ENV": str(first / PATH_SCRIPT), FIRST_FOLDER: str(first)}
    return variables


@cache
def bash(path: str) -> str:
    if found := shutil.which("bash", path=f"{path}{os.pathsep}{os.defpath}"):
        return found
    raise Fault("harness", "Shell commands need bash, and there is none on PATH. Install it.")
