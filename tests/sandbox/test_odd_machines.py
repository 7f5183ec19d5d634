"""A user with no home, and a PATH with links that lead nowhere."""

import os
import sys

import pytest

from support.command import run, turnproof

pytestmark = pytest.mark.slow

REHEARSE = ("run", "backlog/receipt", "--model", "scripted")
HOMELESS = """
import os, pwd
from turnproof.__main__ import main
def absent(_): raise KeyError
pwd.getpwuid = absent
del os.environ["HOME"]
main()
"""
# Root can read anything, so it gives up its capabilities as the sandbox does.
WITHOUT_RIGHTS = """
import ctypes, sys
from turnproof.__main__ import main
ctypes.CDLL(None).capset((0x20080522).to_bytes(4, sys.byteorder) + bytes(4), bytes(24))
main()
"""


def test_a_user_with_no_home_can_run(tmp_path):
    ran = run(sys.executable, "-c", HOMELESS, *REHEARSE, cwd=tmp_path)
    assert ran.code == 0, ran.output


def test_a_user_with_no_home_and_no_place_for_evidence_is_told_what_to_set(tmp_path):
    ran = run(sys.executable, "-c", HOMELESS, *REHEARSE, cwd=tmp_path, env={"XDG_STATE_HOME": ""})
    assert (ran.code, "Set HOME or XDG_STATE_HOME" in ran.stderr, "Traceback" in ran.stderr) == (
        2,
        True,
        False,
    )


def test_links_on_path_that_dangle_or_loop_are_passed_over(tmp_path):
    (programs := tmp_path / "tools/bin").mkdir(parents=True)
    for link, target in {"dangles": "absent", "loops": "loops", "through-a-file": "/dev/null/x"}.items():
        (programs / link).symlink_to(target)
    path = f"{programs}:{programs / 'loops'}:{os.environ['PATH']}"
    ran = turnproof(*REHEARSE, cwd=tmp_path, env={"PATH": path})
    assert ran.code == 0, ran.output


@pytest.mark.skipif(sys.platform != "linux", reason="It drops Linux capabilities")
def test_a_link_on_path_into_a_closed_folder_is_passed_over(tmp_path):
    (programs := tmp_path / "tools/bin").mkdir(parents=True)
    (closed := tmp_path / "closed").mkdir(mode=0)
    (programs / "hidden").symlink_to(closed / "program")
    (tmp_path / "listed-only").mkdir(mode=0o400)
    path = f"{programs}:{closed}:{closed / 'bin'}:{tmp_path / 'listed-only'}:{os.environ['PATH']}"
    ran = run(sys.executable, "-c", WITHOUT_RIGHTS, *REHEARSE, cwd=tmp_path, env={"PATH": path})
    closed.chmod(0o700)
    assert ran.code == 0, ran.output
