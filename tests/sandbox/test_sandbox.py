import os
import select
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from support.sandboxes import needs, on_old_kernels_too, running, sandbox_in
from turnproof.sandbox import landlock, readable
from turnproof.sandbox.factory import available_protections
from turnproof.sandbox.policy import create_folders
from turnproof.sandbox.toolchains import install_tree

pytestmark = [pytest.mark.slow, pytest.mark.anyio, pytest.mark.usefixtures("isolation")]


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
    async with sandbox_in(tmp_path) as sandbox:
        inside = await sandbox.shell(command.format(tmp_path))
    assert ("private" not in inside.output, "mine\n" not in inside.output, "ref:" not in inside.output) == (
        True,
    ) * 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["attempts", "mine"]
    assert (tmp_path / "mine").read_text() == "private"
    assert not (sandbox.policy.root / "beside").exists() and (tmp_path / "mine").stat().st_nlink == 1
    assert await succeeds(command.format(tmp_path), tmp_path, confined=False)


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
            assert (await sandbox.shell(f"cd {tmp_path} || exit 0; {command}")).exit_code


@needs("files")
@pytest.mark.parametrize("pid", [os.getpid(), "$PPID"], ids=["runner", "launcher"])
@pytest.mark.parametrize("entry", ["environ", "maps", "root{}/mine"])
async def test_proc_does_not_open_turnproofs_own_processes(tmp_path, pid, entry):
    (tmp_path / "mine").touch()
    command = f"cat /proc/{pid}/{entry.format(tmp_path)} >/dev/null"
    assert not await succeeds(command, tmp_path)
    # The supervisor is closed to every ordinary user, confined or not.
    assert await succeeds(command, tmp_path, confined=False) or (pid == "$PPID" and os.geteuid())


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
async def test_only_an_attempts_own_processes_can_be_signalled(tmp_path):
    async with sandbox_in(tmp_path, "2") as other:
        await other.spawn(["bash", "-c", "sleep 600; :", "neighbour"])
        for pid in (os.getpid(), running("neighbour")[0].pid):
            assert await stopped(f"kill -0 {pid}", tmp_path)
    assert await succeeds("kill -9 $PPID; kill -INT $PPID; sleep 600 & kill $!", tmp_path)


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
        assert not select.select([server], [], [], 0)[0]
    assert "Error" in output


@needs("signals")
async def test_the_limits_of_another_process_can_be_read_but_not_changed(tmp_path):
    async with sandbox_in(tmp_path, "2") as other:
        await other.spawn(["cat"])
        limit = "__import__('os').getppid(), RLIMIT_CORE"
        code = f"from resource import *; setrlimit(RLIMIT_CORE, (0, 0)); prlimit({limit})"
        assert await python(code, tmp_path) == ""
        assert "PermissionError" in await python(f"{code}; prlimit({limit}, (0, 0))", tmp_path)


@needs("udp")
async def test_udp_needs_the_network(tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        send = f"echo x >/dev/udp/127.0.0.1/{server.getsockname()[1]}"
        for network in (False, True):
            await succeeds(send, tmp_path, network=network)
            assert bool(select.select([server], [], [], 0)[0]) == network


@on_old_kernels_too
@pytest.mark.parametrize("network", [False, True])
@pytest.mark.parametrize("where", ["abstract", "elsewhere", "granted", "granted outside /tmp"])
@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
async def test_unix_sockets_outside_are_out_of_reach(tmp_path, where, network, kind):
    with (
        TemporaryDirectory(dir="/var/tmp" if "outside" in where else None) as folder,
        socket.socket(socket.AF_UNIX, kind) as server,
    ):
        server.bind(address := "\0" * (where == "abstract") + f"{folder}/s")
        if kind == socket.SOCK_STREAM:
            server.listen()
        code = (
            f"socket(AF_UNIX).connect({address!r})"
            if kind == socket.SOCK_STREAM
            else f"socketpair(type=SOCK_DGRAM)[0].sendto(b'x', {address!r})"
        )
        command = shlex.join([sys.executable, "-S", "-c", f"from socket import *; print('tried'); {code}"])
        grants = (*install_tree(Path(sys.executable)), *[Path(folder)] * ("granted" in where))
        for confined in (True, False):
            async with sandbox_in(tmp_path, readable=grants, network=network, confined=confined) as sandbox:
                assert "tried" in (await sandbox.shell(command)).output
            assert bool(select.select([server], [], [], 0)[0]) != confined


@on_old_kernels_too
@pytest.mark.parametrize("granted", [False, True])
async def test_the_mode_and_times_of_other_files_cannot_be_changed(tmp_path, isolation, granted):
    (file := tmp_path / "tools/mine").parent.mkdir()
    file.touch(0o600)
    before = file.stat()
    async with sandbox_in(tmp_path, readable=[file.parent] * granted) as sandbox:
        await sandbox.shell(f"chmod u+s {file}")
        if isolation.startswith("namespaces"):
            await sandbox.shell(f"chmod 777 {file}; touch -c -d 2001-01-01 {file}")
        assert ("metadata" in sandbox.protections) == isolation.startswith("namespaces")
    assert (file.stat().st_mode, file.stat().st_mtime_ns) == (before.st_mode, before.st_mtime_ns)


def test_protections_are_those_that_a_sandbox_really_has(tmp_path):
    assert sandbox_in(tmp_path).protections == available_protections()
    assert sandbox_in(tmp_path, confined=False).protections == ()
    assert not {"ports", "udp"} & set(sandbox_in(tmp_path, network=True).protections)


@pytest.mark.parametrize(
    ("abi", "expected"),
    [(0, ""), (1, "files sockets"), (4, "files ports sockets"), (7, "files signals ports sockets")],
)
def test_an_older_kernel_gives_less_and_says_so(tmp_path, abi, expected):
    if landlock.abi() < abi:
        pytest.skip("This kernel is older still")
    code = f"""
import asyncio, pathlib
from turnproof.sandbox import landlock, namespaces
from turnproof.sandbox.factory import open_sandbox
from turnproof.sandbox.policy import Policy, create_folders
landlock.abi = lambda: {abi}
namespaces.refusal = lambda: "refused"
policy = Policy(root=pathlib.Path({str(tmp_path / "1")!r}), ports=(1,))
create_folders(policy)
box = open_sandbox(policy)
print(asyncio.run(box.shell("touch a || exit 9; touch ../b")).exit_code, *box.protections)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "1" if abi else "0",
        *expected.split(),
    ]
