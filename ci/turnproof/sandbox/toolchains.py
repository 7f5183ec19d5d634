"""What must be readable to run a program: its install tree, but never the home or project around it."""

import os
import pwd
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
_PROJECT_MARKS = (".git", "turnproof.toml", "pyproject.toml")
_PTH_FILES = ("lib/python3*/site-packages/*.pth", "versions/*/lib/python3*/site-packages/*.pth")
MAX_LINKS = 40


def homes() -> set[Path]:
    """HOME and the account's own home, since they can differ. A container's user may have neither."""
    found = [os.environ.get("HOME", "")]
    with suppress(KeyError):
        found.append(pwd.getpwuid(os.getuid()).pw_dir)
    return {Path(home).resolve() for home in found if home}


def is_project(folder: Path) -> bool:
    # pyenv and its kin are installed by cloning.
    return _has(folder, *_PROJECT_MARKS) and not _has(folder, "shims")


def install_tree(program: Path) -> tuple[Path, ...]:
    """What must be readable to run a program or load an extension, dependencies included."""
    finder = TreeFinder()
    real = program.resolve()
    trees = [*finder.program(program.absolute())]
    if interpreter := _interpreter(real):
        trees += finder.program(interpreter)
    if real.is_file():
        trees += finder.sources(real)
    # Node looks for a module, and for the kind of module that a file is, in every folder above it.
    trees += [folder / name for folder in real.parents for name in ("node_modules", "package.json")]
    found = dict.fromkeys(tree.resolve() for tree in trees if os.access(tree, os.F_OK))
    # The program is given as it was named too, so that the links on the way to it are shown.
    named = (*found, program.absolute())
    return tuple(
        tree for tree in named if not any(home.is_relative_to(tree.resolve()) for home in finder.homes)
    )


class TreeFinder:
    """Finds the folders that programs are installed in. `followed` are the programs that were links."""

    def __init__(self) -> None:
        self.homes = homes()
        places = {*self.homes, Path.cwd(), Path(tempfile.gettempdir()).resolve(), Path("/tmp").resolve()}
        self._personal = places | {above for place in places for above in place.parents}
        self._seen: set[Path] = set()
        self.followed: set[Path] = set()

    def is_personal(self, folder: Path) -> bool:
        return folder in self._personal or folder.name in (".local", ".config") or is_project(folder)

    def on_path(self, folder: Path) -> Iterator[Path]:
        """The trees behind one folder of PATH, and behind each link in it."""
        yield folder
        yield from self._installation(folder)
        with os.scandir(folder) as entries:
            links = [Path(entry.path) for entry in entries if entry.is_symlink()]
        for link in links:
            if os.access(link, os.X_OK) and link.is_file():
                yield from self.program(link)

    def program(self, path: Path) -> Iterator[Path]:
        """The installation of each link in the chain: a virtual environment's python links to another."""
        for _ in range(MAX_LINKS):
            folder = path.parent.resolve()
            yield from self._installation(folder)
            if not path.is_symlink():
                yield folder / path.name
                return
            self.followed.add(path)
            path = folder / path.readlink()

    def sources(self, script: Path) -> Iterator[Path]:
        """What a script may import: its folder, and of the package around it only the code."""
        if not self.is_personal(script.parent) and script.parent.parent not in self.homes:
            yield script.parent
        package = next((folder for folder in script.parents if _has(folder, "package.json")), None)
        if package and package not in self.homes:
            yield from (package / name for name in ("src", "lib", "dist"))
            yield from package.glob("*.[jt]s")
            yield from package.glob("*.[cm][jt]s")

    def _installation(self, folder: Path) -> Iterator[Path]:
        if folder in self._seen:
            return
        self._seen.add(folder)
        prefix = folder.parent
        if "node_modules" in folder.parts:
            yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
        elif folder.name not in _PROGRAM_FOLDERS or prefix == Path("/usr"):
            return
        elif prefix.name == ".local":
            yield prefix / "lib"
        elif prefix.name == ".cargo":
            yield rustup_home(prefix)
        elif _has(prefix, "lib", "libexec", "shims", "pkg/tool") and not self.is_personal(prefix):
            yield prefix
            yield from self._base_interpreter(prefix)

    def _base_interpreter(self, prefix: Path) -> Iterator[Path]:
        if os.access(prefix / "pyvenv.cfg", os.R_OK):
            for line in (prefix / "pyvenv.cfg").read_text(errors="replace").splitlines():
                key, _, value = line.partition("=")
                if key.strip() == "home":
                    yield from self._installation(Path(value.strip()).resolve())


def editable_folders(programs: Path) -> Iterator[str]:
    """The folders that the `.pth` files of the Python in this folder of PATH add to its search path."""
    for listing in (*programs.parent.glob(pattern) for pattern in _PTH_FILES):
        with suppress(OSError):
            lines = listing.read_text(errors="replace").splitlines()
            yield from (
                line for line in map(str.rstrip, lines) if line.startswith("/") and Path(line).is_dir()
            )


def rustup_home(cargo_home: Path) -> Path:
    return Path(os.environ.get("RUSTUP_HOME") or cargo_home.with_name(".rustup"))


def _has(folder: Path, *names: str) -> bool:
    return any(os.access(f"{folder}/{name}", os.F_OK) for name in names)


def _interpreter(script: Path) -> Path | None:
    if not (os.access(script, os.R_OK) and script.is_file()):
        return None
    with script.open("rb") as file:
        line = file.readline(256)
    words = line[2:].split() if line.startswith(b"#!") else []
    return Path(os.fsdecode(words[0])) if words else None
