import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.sandboxes import needs, sandbox_in
from turnproof.sandbox import landlock, readable
from turnproof.sandbox.landlock import protections
from turnproof.sandbox.policy import create_folders
from turnproof.sandbox.toolchains import install_tree

pytestmark = pytest.mark.anyio


async def succeeds(command, folder, **policy):
    async with sandbox_in(folder, **policy) as sandbox:
        return (await sandbox.shell(command)).exit_code == 0


async def stopped(command, folder):
    """The command works without the sandbox, and not in it."""
    return not await succeeds(command, folder) and await succeeds(command, folder, confined=False)


async def python(code, folder):
    async with sandbox_in(folder, readable=install_tree(Path(sys.executable))) as sandbox:
        return (await sandbox.shell(shlex.join([sys.executable, "-S", "-c", code]))).output


async def test_the_project_is_fresh_and_git_can_commit(tmp_path):
    async with sandbox_in(tmp_path) as sandbox:
        await sandbox.shell("touch a ~/b $TMPDIR/c && mv ~/b . && git add . && git commit -m first")
        create_folders(sandbox.policy)
        assert (await sandbox.shell("git log --format=%s%d --name-only")).output.split() == [
            *("first", "(HEAD", "->", "main)", "a", "b")
        ]
    assert sandbox.policy.root.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("confined", [True, False])
async def test_only_listed_and_named_variables_arrive(tmp_path, monkeypatch, confined):
    for name in ("OPENAI_API_KEY", "HTTPS_PROXY", "SSH_AUTH_SOCK", "NAMED"):
        monkeypatch.setenv(name, f"value-of-{name}")
    policy = {"pass_env": ("NAMED", "UNSET"), "env": {"GIVEN": "1"}, "confined": confined}
    async with sandbox_in(tmp_path, **policy) as sandbox:
        lines = (await sandbox.shell("env; tr '\\0' '\\n' </proc/$PPID/environ")).output.splitlines()
    assert [line for line in lines if "value-of" in line] == ["NAMED=value-of-NAMED"]
    assert {"GIVEN=1", f"HOME={sandbox.policy.home}", f"TMPDIR={sandbox.policy.tmp}"} <= set(lines)


@pytest.mark.parametrize("program", ["python3", "git", "curl", "node"])
async def test_the_machines_own_toolchains_run(tmp_path, program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    assert await succeeds(f"{program} --version", tmp_path)


@needs("files")
@pytest.mark.parametrize(
    "command",
    [
        "cat {}/mine",
        "ls {}",
        "echo x >>{}/mine",
        "touch {}/new",
        "rm {}/mine",
        "ln -f {}/mine hard",
        "ln -sf {}/mine soft && cat soft",
        "cat ../../2/workspace/.git/HEAD",
        "touch ../beside",
    ],
)
async def test_other_files_are_out_of_reach(tmp_path, command):
    (tmp_path / "mine").write_text("private")
    sandbox_in(tmp_path, "2")
    assert await stopped(command.format(tmp_path), tmp_path)


@needs("files")
async def test_a_grant_can_be_read_but_not_written_and_never_opens_evidence_or_attempts(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "state/turnproof").mkdir(parents=True)
    for name in ("state/turnproof/trace", "state/other", "notes"):
        (tmp_path / name).touch()
    sandbox_in(tmp_path, "2")
    async with sandbox_in(tmp_path) as sandbox:
        assert (await sandbox.shell(f"cat {tmp_path}/notes")).exit_code
        sandbox.grant(readable=[tmp_path])
        assert not (await sandbox.shell(f"cat {tmp_path}/notes {tmp_path}/state/other")).exit_code
        for command in ("echo >notes", "cat state/turnproof/trace", "cat attempts/2/workspace/.git/HEAD"):
            assert "Permission denied" in (await sandbox.shell(f"cd {tmp_path}; {command}")).output


@needs("files")
@pytest.mark.parametrize("pid", [os.getpid(), "$PPID"], ids=["runner", "launcher"])
@pytest.mark.parametrize("entry", ["environ", "maps", "root{}/mine"])
async def test_proc_does_not_open_turnproofs_own_processes(tmp_path, pid, entry):
    (tmp_path / "mine").touch()
    assert await stopped(f"cat /proc/{pid}/{entry.format(tmp_path)} >/dev/null", tmp_path)


@needs("files")
async def test_root_cannot_open_settings_that_only_their_owner_may_read(tmp_path, monkeypatch):
    (tmp_path / "etc/ssh").mkdir(parents=True)
    (tmp_path / "etc/ssh/key").touch()
    (tmp_path / "etc/ssh/key").chmod(0o600)
    (tmp_path / "etc/ssh/config").touch()
    (tmp_path / "etc/ssh/config").chmod(0o644)
    for folder in ("etc", "etc/ssh"):
        (tmp_path / folder).chmod(0o755)
    monkeypatch.setattr(readable, "SETTINGS", tmp_path / "etc")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setenv("PATH", f"{os.defpath}:{tmp_path}/surveyed-afresh")
    assert await stopped(f"cat {tmp_path}/etc/ssh/key", tmp_path)
    assert await succeeds(f"cat {tmp_path}/etc/ssh/config", tmp_path)


@needs("signals")
async def test_only_a_commands_own_processes_can_be_signalled(tmp_path):
    async with sandbox_in(tmp_path, "2") as other:
        neighbour = await other.spawn(["cat"])
        for pid in (os.getpid(), "$PPID", neighbour.pid):
            assert await stopped(f"kill -0 {pid}", tmp_path)
    assert await succeeds("sleep 600 & kill $!", tmp_path)


@needs("ports")
async def test_tcp_reaches_only_the_policys_ports(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        connect = f": </dev/tcp/127.0.0.1/{port}"
        assert await stopped(connect, tmp_path)
        assert await succeeds(connect, tmp_path, ports=(port,))
        assert await succeeds(connect, tmp_path, network=True)


@needs("ports")
@pytest.mark.parametrize(
    "code",
    [
        "socket(AF_INET, SOCK_STREAM, 262).connect(address)",  # Multipath TCP
        "socket().sendto(b'x', MSG_FASTOPEN, address)",
        "socket().sendmsg([b'x'], [], MSG_FASTOPEN, address)",
    ],
)
async def test_connections_that_landlock_does_not_see_are_refused(tmp_path, code):
    with socket.create_server(("127.0.0.1", 0)) as server:
        output = await python(f"from socket import *; address = {server.getsockname()}; {code}", tmp_path)
    assert "Operation not permitted" in output


@needs("signals")
async def test_the_limits_of_another_process_can_be_read_but_not_changed(tmp_path):
    async with sandbox_in(tmp_path, "2") as other:
        neighbour = await other.spawn(["cat"])
        limit = f"{neighbour.pid}, RLIMIT_CORE"
        code = f"from resource import *; setrlimit(RLIMIT_CORE, (0, 0)); prlimit({limit})"
        assert await python(code, tmp_path) == ""
        assert "PermissionError" in await python(f"{code}; prlimit({limit}, (0, 0))", tmp_path)


@needs("udp")
async def test_udp_needs_the_network(tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        send = f"echo x >/dev/udp/127.0.0.1/{server.getsockname()[1]}"
        assert await stopped(send, tmp_path)
        assert await succeeds(send, tmp_path, network=True)


@pytest.mark.parametrize(
    "name", [pytest.param("\0{}", marks=needs("signals")), pytest.param("{}/s", marks=needs("sockets"))]
)
async def test_unix_sockets_outside_are_out_of_reach(tmp_path, name):
    address = name.format(tmp_path)
    code = f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})"
    with socket.create_server(address, family=socket.AF_UNIX):
        assert "PermissionError" in await python(code, tmp_path)


def test_protections_are_those_that_a_sandbox_really_has(tmp_path):
    assert sandbox_in(tmp_path).protections == protections()
    assert sandbox_in(tmp_path, confined=False).protections == ()
    assert not {"ports", "udp"} & set(sandbox_in(tmp_path, network=True).protections)


@pytest.mark.parametrize(
    ("abi", "expected"), [(0, ""), (1, "files"), (4, "files ports"), (7, "files signals ports")]
)
def test_an_older_kernel_gives_less_and_says_so(tmp_path, abi, expected):
    if landlock.abi() < abi:
        pytest.skip("This kernel is older still")
    code = f"""
import asyncio, pathlib
from turnproof.sandbox import landlock
from turnproof.sandbox.factory import open_sandbox
from turnproof.sandbox.policy import Policy, create_folders
landlock.abi = lambda: {abi}
policy = Policy(root=pathlib.Path({str(tmp_path / "1")!r}), ports=(1,))
create_folders(policy)
box = open_sandbox(policy)
print(asyncio.run(box.shell("touch a || exit 9; touch ../b")).exit_code, *box.protections)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "1" if abi else "0",
        *expected.split(),
    ]
