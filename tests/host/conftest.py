import pytest

from support.stage import Stage


@pytest.fixture
def stage(tmp_path):
    return Stage(tmp_path)


@pytest.fixture
async def host(stage):
    async with stage.running() as host:
        yield host
