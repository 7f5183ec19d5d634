import os
import shutil
import venv

import pytest

from support.sandboxes import needs, sandbox_in
from turnproof.sandbox import readable
from turnproof.sandbox.toolchains import install_tree

pytestmark = [pytest.mark.anyio, needs("files")]

PRIVATE = (
    "notes",
    "lib/notes",
    "Documents/notes",
    ".cargo/credentials.toml",
    ".local/share/keyring",
    ".local/state/turnproof/trace",
    ".nvm/v24/etc/npmrc",
    "other/.env",
    "other/lib/notes",
    "project/.env",
    "project/lib/notes",
    "project/scenarios/answers.yaml",
)


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    return path


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    for name in (*PRIVATE, "project/.git/HEAD", "other/.git/HEAD"):
        put(home / name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("RUSTUP_HOME", raising=False)
    monkeypatch.chdir(home / "project")
    return home


async def opened(sandbox, home, names):
    script = 'for name in {}; do cat "{}/$name" &>/dev/null && echo $name; done'
    return (await sandbox.shell(script.format(" ".join(names), home))).output.split()


@pytest.mark.parametrize(
    ("folder", "program", "needed"),
    [
        ("bin", "bin/tool", "bin/tool"),
        ("bin", "project/tool", "project/tool"),
        (".local/bin", ".local/bin/tool", ".local/lib/python/module"),
        (".local/bin", ".local/share/pipx/tool/bin/tool", ".local/share/pipx/tool/lib/module"),
        (".cargo/bin", ".cargo/bin/tool", ".rustup/toolchains/stable"),
        (".pyenv/shims", ".pyenv/shims/tool", ".pyenv/versions/3.12/bin/python"),
        (".nvm/v24/bin", ".nvm/v24/lib/node_modules/tool/cli", ".nvm/v24/lib/libnode.so"),
        ("other/bin", "other/bin/tool", "other/bin/tool"),
        ("project/bin", "project/bin/tool", "project/bin/tool"),
        ("project/.venv/bin", "project/.venv/bin/tool", "project/.venv/lib/module"),
        ("project/node_modules/.bin", "project/node_modules/tool/cli", "project/node_modules/other/index.js"),
    ],
)
async def test_a_toolchain_on_path_runs_and_opens_nothing_personal(
    tmp_path, home, monkeypatch, folder, program, needed
):
    put(home / needed)
    put(home / program, f"#!/bin/sh\ncat {home / needed} >/dev/null")
    if not (home / folder / "tool").exists():
        link(home / folder / "tool", home / program)
    broad = f".::./bin:/:/tmp:{tmp_path}:{home}:{home}/project:{home}/other"
    monkeypatch.setenv("PATH", f"{broad}:{home / folder}:{os.defpath}")
    async with sandbox_in(tmp_path) as sandbox:
        assert (await sandbox.shell("tool")).exit_code == 0
        assert await opened(sandbox, home, PRIVATE) == []


@pytest.mark.parametrize("symlinks", [True, False])
async def test_a_virtual_environment_brings_its_base_interpreter(tmp_path, home, monkeypatch, symlinks):
    venv.create(home / "project/.venv", symlinks=symlinks)
    monkeypatch.setenv("PATH", f"{home}/project/.venv/bin:{os.defpath}")
    async with sandbox_in(tmp_path) as sandbox:
        finished = await sandbox.shell("python -c 'import json, sys; print(sys.prefix)'")
    assert finished.output == f"{home}/project/.venv\n"


async def test_a_project_inside_a_system_folder_stays_closed(tmp_path, home, monkeypatch):
    put(tmp_path / "usr/lib/library")
    shutil.move(home / "project", tmp_path / "usr/app")
    monkeypatch.setattr(readable, "_SYSTEM", (*readable._SYSTEM, f"{tmp_path}/usr"))
    monkeypatch.setenv("PATH", f"{tmp_path}/usr/app/bin:{os.defpath}")
    async with sandbox_in(tmp_path) as sandbox:
        assert await opened(sandbox, tmp_path / "usr", ["lib/library", "app/.env"]) == ["lib/library"]


@pytest.mark.parametrize(
    ("extension", "needed"),
    [
        ("project/index.ts", "project/package.json project/tools.ts project/node_modules/a/index.js"),
        ("project/extensions/one.ts", "project/package.json project/extensions/two.ts project/src/a.ts"),
        ("Documents/one.ts", ""),
        (".nvm/v24/bin/agent", ".nvm/v24/lib/libnode.so"),
    ],
)
async def test_an_extension_brings_its_dependencies_and_nothing_personal(tmp_path, home, extension, needed):
    names = [extension, *needed.split()]
    for name in names:
        put(home / name)
    private = [name for name in PRIVATE if name != "project/lib/notes"]
    async with sandbox_in(tmp_path, readable=install_tree(home / extension)) as sandbox:
        assert await opened(sandbox, home, [*names, *private]) == names


def test_a_home_is_never_an_install_tree(home):
    assert home not in install_tree(home)


def test_a_script_brings_its_interpreter(home):
    put(home / "env/lib/module")
    script = put(home / "agent", f"#!{put(home / 'env/bin/python')} -u\n")
    assert home / "env" in install_tree(script)


async def test_an_editable_install_stays_closed_and_python_does_not_warn_of_it(
    tmp_path, home, monkeypatch, isolation
):
    venv.create(environment := home / "project/.venv", symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    put(packages / "own.pth", f"{home}/project/lib\n{home}/other\n")
    monkeypatch.setenv("PATH", f"{environment}/bin:/usr/bin:/bin")
    async with sandbox_in(tmp_path) as sandbox:
        assert (await sandbox.shell("python3 -c 'print(1)'")).output == "1\n"
        assert await opened(sandbox, home, PRIVATE) == []
