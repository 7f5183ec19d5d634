"""Lets a plan be shown before the project is built, as in a workflow's first job.

Given a list, each function adds to it what cannot be read yet, and goes on with a stand-in.
"""

from collections.abc import Sequence

from turnproof.errors import UsageError
from turnproof.runner.arms import LoadedArm, arms_for
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.sources import with_sources
from turnproof.scenario.templates import Verbatim
from turnproof.settings import Settings
from turnproof.settings.loading import load_settings

UNREAD = Verbatim("This text has not been read.")


def settings_for_a_plan(unbuilt: list[str]) -> Settings:
    try:
        return load_settings()
    except UsageError as error:
        unbuilt.append(str(error))
    return load_settings(built=False)


def sourced(file: ScenarioFile, settings: Settings, unbuilt: list[str] | None) -> ScenarioFile:
    try:
        return with_sources(file, settings)
    except UsageError as error:
        if unbuilt is None:
            raise
        unbuilt.append(str(error))
    data = file.whole.data
    keys = {key: UNREAD for key in ("goal", "prompt") if isinstance(data.get(key), dict)}
    values = {name: UNREAD for name, own in data.get("values", {}).items() if isinstance(own, dict)}
    return file.with_texts(keys, values)


def loaded_arms(
    names: Sequence[str], contracts: Sequence[str], settings: Settings, unbuilt: list[str] | None
) -> list[LoadedArm]:
    try:
        return arms_for(names, contracts, settings)
    except UsageError as error:
        if unbuilt is None or contracts or not settings.arms.keys() >= set(names):
            raise
        unbuilt.append(str(error))
    return [LoadedArm(name) for name in dict.fromkeys(names)]
