import pytest

from tests.runtime.providers.asking import Asker


@pytest.fixture
def asker(tmp_path, model):
    model.strict = True
    return Asker(tmp_path, model)
