"""Finds and reads the project's settings."""

import os
import re
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from turnproof.documents import Document, Location, Place, read_text
from turnproof.errors import UsageError
from turnproof.settings import AgentSettings, Arm, ArmSource, Settings


def load_settings(start: Path | None = None, *, built: bool = True) -> Settings:
    """The nearest `turnproof.toml` or `[tool.turnproof]`, here or above, but not above the Git project.

    Unless the project is `built`, the paths that it names need not exist.
    """
    start = (start or Path.cwd()).absolute()
    for folder in (start, *start.parents):
        documents = [
            found for name in ("turnproof.toml", "pyproject.toml") if (found := _read(folder / name))
        ]
        if len(documents) > 1:
            raise UsageError(
                f"{folder} has both turnproof.toml and [tool.turnproof]. Keep the settings in one."
            )
        if documents:
            return _anchored(documents[0], folder, built)
        if (folder / ".git").exists():
            break
    return Settings(scenarios=(start / "scenarios",))


def _read(path: Path) -> Document | None:
    if not path.is_file():
        return None
    text = read_text(path)
    shared = path.name == "pyproject.toml"
    if shared and "turnproof" not in text:
        return None
    try:
        data = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        found = re.search(r"line (\d+)", str(error))
        place = Place(path, int(found[1]) if found else text.count("\n") + 1)
        raise place.refusal(
            (), f"not valid TOML: {error}. Text needs quotes, spaces must be plain, and a key appears once."
        ) from None
    if shared or "tool" in data:
        if not isinstance(tool := data.get("tool"), dict) or "turnproof" not in tool:
            return None if shared else Document(data, dict(_places(data, (), text, 0, path)))
        if not shared and len(data) > 1:
            raise Place(path, 1).refusal(
                (), "some settings are under [tool.turnproof] and some are not. Drop the prefix."
            )
        data = tool["turnproof"]
    return Document(data, dict(_places(data, (), text, max(text.find("tool.turnproof"), 0), path)))


def _places(
    data: Any, location: Location, text: str, offset: int, path: Path
) -> Iterator[tuple[Location, Place]]:
    """tomllib keeps no lines, so each key is looked for from where its table was found."""
    yield location, Place(path, text.count("\n", 0, offset) + 1)
    if isinstance(data, dict):
        for key, value in data.items():
            found = _mention(key).search(text, offset) or _mention(key).search(text)
            yield from _places(value, (*location, key), text, found.start("key") if found else offset, path)
    elif isinstance(data, list):
        headers = re.compile(rf"{re.escape(str(location[-1]))}\s*\]\]").finditer(text, offset)
        for index, item in enumerate(data):
            header = next(headers, None)
            yield from _places(item, (*location, index), text, header.start() if header else offset, path)


def _mention(key: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-])(?P<key>{re.escape(key)})[\"']?\s*[=.\]]")


def _anchored(document: Document, folder: Path, built: bool) -> Settings:
    """Paths in the settings are relative to their file, wherever the command is run from."""
    settings = document.as_model(Settings)

    def anchored[Started: (AgentSettings, Arm)](
        agent: Started, exists: Callable[[str, Path], Path]
    ) -> Started:
        update: dict[str, Any] = {
            key: tuple(exists(key, path) for path in getattr(agent, key))
            for key in ("extensions", "readable")
        }
        update["mcp_servers"] = {
            server: mcp.model_copy(
                update={"command": located(mcp.command), "args": tuple(map(located, mcp.args))}
            )
            for server, mcp in agent.mcp_servers.items()
        }
        update["command"] = agent.command and located(agent.command)
        update["args"] = agent.args and tuple(map(located, agent.args))
        return agent.model_copy(update={key: update[key] for key in update.keys() & agent.model_fields_set})

    def of_agent(name: str, agent: AgentSettings) -> AgentSettings:
        return anchored(agent, lambda key, path: found(("agents", name, key), path))

    def found(location: Location, path: Path) -> Path:
        return document.path(location, str(path)) if built else beside(path)

    def of_arm(arm: Arm) -> Arm:
        """Its paths need not exist until it is run."""

        def source(own: Any, default: str | None = None) -> Any:
            if isinstance(own, ArmSource) and (file := own.file or default):
                return own.model_copy(update={"file": beside(Path(file))})
            return own

        files = {path: source(own, path) for path, own in arm.files.items()}
        values = {name: source(own) for name, own in arm.values.items()}
        return anchored(arm, lambda _, path: beside(path)).model_copy(
            update={"files": files, "values": values}
        )

    def beside(path: Path) -> Path:
        return Path(os.path.normpath(folder / os.path.expanduser(path)))  # noqa: PTH111

    def located(word: str) -> str:
        """An agent starts in its own workspace, where `./server.py` would mean nothing."""
        return str((folder / word).absolute()) if word.startswith(("./", "../")) else word

    return settings.model_copy(
        update={
            "prompts": settings.prompts and found(("prompts",), settings.prompts),
            "scenarios": tuple(folder / path for path in settings.scenarios),
            "agents": {name: of_agent(name, agent) for name, agent in settings.agents.items()},
            "arms": {name: of_arm(arm) for name, arm in settings.arms.items()},
        }
    )
