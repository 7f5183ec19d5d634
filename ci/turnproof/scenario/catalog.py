"""Finds the scenarios that a command names."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from turnproof.documents import suggestion
from turnproof.errors import UsageError
from turnproof.scenario.file import ScenarioFile, name_of
from turnproof.scenario.loading import BUILT_IN, SUFFIXES, load
from turnproof.settings import Settings

_NOT_SUITES = ("fixture", "fixtures", "node_modules")


def built_in_suites() -> list[str]:
    return sorted(folder.name for folder in BUILT_IN.iterdir() if folder.is_dir())


def is_scenario(path: Path, folder: Path) -> bool:
    """A file whose name starts with `_` is only there to be extended."""
    return path.suffix.lower() in SUFFIXES and not any(map(_is_hidden, path.relative_to(folder).parts))


def select(
    settings: Settings,
    targets: Sequence[str] = (),
    names: Sequence[str] = (),
    tags: Sequence[str] = (),
    without_tags: Sequence[str] = (),
    built: bool = True,
) -> list[ScenarioFile]:
    """Load these suites and paths, or else the project's own scenarios, narrowed by name and by tag."""
    paths = find(settings, targets)
    for name in names:
        if not any(name in (path.stem, name_of(path)) for path in paths):
            choices = [name_of(path) if "/" in name else path.stem for path in paths]
            raise UsageError(
                f"No scenario is named {name}.{suggestion(name, choices)} `turnproof list` shows them."
            )
    files = [
        load(path, built=built) for path in paths if not names or {path.stem, name_of(path)} & set(names)
    ]
    known = {tag for file in files for tag in file.scenario.tags}
    if tag := min({*tags, *without_tags} - known, default=None):
        raise UsageError(f"No selected scenario has the tag {tag}.{suggestion(tag, known)}")
    files = [file for file in files if not tags or set(tags) & set(file.scenario.tags)]
    files = [file for file in files if not set(without_tags) & set(file.scenario.tags)]
    if not files:
        raise UsageError("The tags leave no scenario to run.")
    return files


def one(settings: Settings, name: str) -> ScenarioFile:
    """The scenario in this file, or the built-in or the project's own with this name."""
    if Path(name).is_file() or (BUILT_IN / f"{name}.yaml").is_file():
        return select(settings, [name])[0]
    first, *others = select(settings, names=[name])
    if others:
        raise UsageError(f"Several scenarios are named {name}. Give a full name, such as {first.name}.")
    return first


def well_formed(suite: Path) -> Iterator[ScenarioFile]:
    for path in sorted(suite.iterdir()):
        with suppress(UsageError):
            if is_scenario(path, suite):
                yield load(path)


def find(settings: Settings, targets: Sequence[str]) -> list[Path]:
    by_name: dict[str, Path] = {}
    for root in [_root(target, settings) for target in targets] or settings.scenarios:
        if not (paths := [root] if root.is_file() else sorted(_under(root))):
            suites = ", ".join(built_in_suites())
            raise UsageError(
                f"There are no scenarios in {root}. Run `turnproof init`, or name a suite: {suites}."
            )
        for path in map(Path.resolve, paths):
            if (other := by_name.setdefault(name_of(path), path)) != path:
                raise UsageError(f"{other} and {path} would both be named {name_of(path)}. Rename one.")
    return list(by_name.values())


def _root(target: str, settings: Settings) -> Path:
    """A built-in suite or scenario, else a path, else a suite of the project's own."""
    candidates = [Path(target)]
    if not target.startswith((".", "/")):
        own = [folder if folder.name == target else folder / target for folder in settings.scenarios]
        candidates = [BUILT_IN / target, BUILT_IN / f"{target}.yaml", *candidates, *own]
    if found := next((path for path in candidates if target and path.exists()), None):
        return found
    suites = built_in_suites()
    rule_sets = [path.stem for path in BUILT_IN.glob("*.yaml")]
    own_files = [os.path.relpath(path) for folder in settings.scenarios for path in _under(folder)]
    named = [path for path in own_files if Path(path).stem == Path(target).stem]
    fix = f" Did you mean `{named[0]}`?" if named else suggestion(target, [*suites, *rule_sets, *own_files])
    raise UsageError(f"{target} is neither a path nor a suite ({', '.join(suites)}).{fix}")


def _under(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root, followlinks=True):
        above = {path.resolve() for path in (Path(folder), *Path(folder).parents)}  # A link may lead back.
        folders[:] = [n for n in folders if not (_is_hidden(n) or Path(folder, n).resolve() in above)]
        yield from (path for name in files if is_scenario(path := Path(folder, name), root))


def _is_hidden(name: str) -> bool:
    return name.startswith(("_", ".")) or name in _NOT_SUITES
