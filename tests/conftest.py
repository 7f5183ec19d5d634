import pytest
from hypothesis import settings

from support.sandboxes import ISOLATIONS, isolate

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def private_evidence(tmp_path_factory, monkeypatch):
    """No test writes to the user's own evidence, or to the job summary of the workflow that runs it."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT", "TURNPROOF_MODEL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(params=ISOLATIONS)
def isolation(request, monkeypatch):
    isolate(request.param, monkeypatch)
    return request.param
