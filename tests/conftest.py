import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from benchmarks.scripted_model import ScriptedModel
from tests.harness import Byway

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Hypothesis also draws on the constants in whichever of our modules are loaded, so the examples
# would depend on the tests that a worker happened to run before. It has no setting for that.
providers._get_local_constants = providers.Constants  # noqa: SLF001

# Run in a script's background, pytest would pass on an ignored SIGINT, and no Ctrl+C would work.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def model():
    with ScriptedModel(keep_bodies=True, strict=True) as server:
        yield server


@pytest.fixture
def byway(model):
    # Not under /tmp, which the sandbox replaces: that would hide what it must protect.
    user = Byway(Path(tempfile.mkdtemp(prefix="byway-test-", dir="/var/tmp")), model)
    yield user
    user.close()
