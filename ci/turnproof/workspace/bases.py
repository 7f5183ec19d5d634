"""Makes the bases that attempts start from, once for an invocation: the fixture, and `prepare` run on it."""

import asyncio
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Self

from turnproof.checks.globs import CACHES
from turnproof.errors import Fault
from turnproof.redaction.collect import Secrets
from turnproof.sandbox import namespaces
from turnproof.sandbox.factory import open_sandbox
from turnproof.sandbox.policy import Policy, create_folders
from turnproof.scenario.schema import GitFixture, Scenario
from turnproof.threads import collect, in_thread
from turnproof.workspace import git
from turnproof.workspace.copying import remove
from turnproof.workspace.fixture import copy_folder, export_revision
from turnproof.workspace.prepare import run_step
from turnproof.workspace.working_copy import Base, WorkingCopy

PREPARE_SECONDS = 1800
FEW_FILES = 200
AT_A_TIME = 4
# What a package manager needs to reach its registry from this machine.
_FOR_DOWNLOADS = re.compile(
    r"(PROXY|REGISTRY|INDEX|INDEX_URL|FIND_LINKS|TRUSTED_HOST|SUMDB|NATIVE_TLS"
    r"|_CERT|CERT_FILE|CERT_DIR|CA_BUNDLE|CA_CERTS|CAINFO|CAFILE)$",
    re.IGNORECASE,
)
_MAY_HOLD_A_LOGIN = re.compile(r"://\S*[@?]")
_REGISTRY_SETTINGS = ("/etc/pip.conf", "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc")


class Recipe(NamedTuple):
    """All that a base depends on. It is `committed` if the scenario adds no `files` or `setup` to it."""

    fixture: Path | GitFixture | None
    prepare: str | None
    readable: tuple[Path, ...]
    hidden: tuple[Path, ...]
    committed: bool
    confined: bool

    @classmethod
    def of(cls, scenario: Scenario, *, confined: bool) -> Self | None:
        if not (scenario.fixture or scenario.prepare):
            return None
        committed = not (scenario.files or scenario.setup)
        return cls(
            scenario.fixture, scenario.prepare, scenario.readable, scenario.hidden, committed, confined
        )


class Bases:
    """They are kept in `folder`. `secrets` are kept from the commands that make them."""

    def __init__(self, folder: Path, secrets: Secrets) -> None:
        self._folder = folder
        self._secrets = secrets
        self._made: dict[Recipe, Base | Fault] = {}

    def lacking(self, recipes: Iterable[Recipe | None]) -> list[Recipe]:
        return [recipe for recipe in dict.fromkeys(recipes) if recipe and recipe not in self._made]

    async def make(self, recipes: list[Recipe]) -> None:
        slots = asyncio.Semaphore(AT_A_TIME)

        async def make_one(number: int, recipe: Recipe) -> None:
            try:
                async with slots:
                    self._made[recipe] = await self._make(recipe, self._folder / f"base{number}")
            except (Fault, OSError) as error:
                cause = error.cause if isinstance(error, Fault) else "harness"
                self._made[recipe] = Fault(cause, f"The workspace could not be prepared. {error}")

        async with asyncio.TaskGroup() as group:
            for number, recipe in enumerate(recipes, len(self._made)):
                group.create_task(make_one(number, recipe))

    def get(self, recipe: Recipe | None) -> Base | None:
        """Raises Fault if it could not be made."""
        made = self._made[recipe] if recipe else None
        if isinstance(made, Fault):
            raise Fault(made.cause, str(made))
        return made

    async def _make(self, recipe: Recipe, root: Path) -> Base:
        fixed_root = recipe.confined and namespaces.available()
        policy = Policy(root=root, hidden=recipe.hidden, confined=recipe.confined, fixed_root=fixed_root)
        create_folders(policy)
        if isinstance(recipe.fixture, GitFixture):
            await export_revision(recipe.fixture, root, recipe.hidden, self._secrets.without_provider_keys())
            await _run(git.stage_base(ignored_too=True), policy, "Git")
        elif recipe.fixture:
            await copy_folder(recipe.fixture, policy.workspace, recipe.hidden)
        else:
            remove(policy.workspace, ".git")  # So that `prepare` can clone into it.
        if recipe.prepare:
            await _run(recipe.prepare, self._for_downloads(policy, recipe.readable), f"`{recipe.prepare}`")
            create_folders(policy)
        await _run(git.stage_base(), policy, "Git")
        if recipe.committed:
            await _run(git.commit(only_listed=True), policy, "Git")
        await in_thread(remove, root, "tmp")
        create_folders(policy)
        entries = dict(await collect(_entries(root)))
        links = tuple(path for path, is_link in entries.items() if is_link)
        files = tuple(entries) if len(entries) <= FEW_FILES else ()
        if fixed_root or not recipe.prepare:
            return Base(root, links, files, recipe.committed)
        return Base(root.rename(root.with_suffix(".kept")), links, files, recipe.committed, prepared_at=root)

    def _for_downloads(self, policy: Policy, readable: Iterable[Path]) -> Policy:
        """With the network, and with those of the machine's settings for it that hold no secret."""
        env = {
            name: value
            for name, value in self._secrets.environment().items()
            if _FOR_DOWNLOADS.search(name) and not _MAY_HOLD_A_LOGIN.search(value)
        }
        named = (*readable, *_files_in(env), *filter(self._has_no_login, map(Path, _REGISTRY_SETTINGS)))
        return policy.model_copy(update={"network": True, "env": env, "readable": named})

    def _has_no_login(self, settings: Path) -> bool:
        if not os.access(settings, os.R_OK):
            return False
        text = settings.read_text(errors="replace")
        return not (
            re.search(r"auth|token|passw|[@?]", text, re.IGNORECASE) or self._secrets.redactor().leaks(text)
        )


async def _run(command: str, policy: Policy, name: str) -> None:
    async with open_sandbox(policy) as sandbox:
        await run_step(sandbox, command, name, PREPARE_SECONDS)


def _files_in(env: Mapping[str, str]) -> list[Path]:
    return [Path(value) for value in env.values() if value.startswith("/")]


def _entries(root: Path) -> Iterator[tuple[str, bool]]:
    """Each path of the workspace outside the caches, and whether it is a link."""
    for touched in WorkingCopy(root).touched("workspace", lambda path: CACHES.isdisjoint(path.split("/"))):
        yield touched.path, touched.found is not None and stat.S_ISLNK(touched.found.st_mode)
