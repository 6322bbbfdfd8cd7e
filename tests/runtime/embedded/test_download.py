import random
from pathlib import Path

import pytest

from byway.runtime.embedded import models
from tests.llama import outcome, runner
from tests.runtime.embedded.hub import REPOSITORY, Hub

CONTENT = random.Random(1).randbytes(50_000)
ARRIVED = "is not a GGUF file"  # What the runner says next, of these bytes.


@pytest.fixture
def hub():
    with Hub({"README.md": b"Hello", "model.Q4_K_M.gguf": CONTENT}) as server:
        yield server


@pytest.fixture
def source(tmp_path):
    return models.source_of(f"embedded/{REPOSITORY}", {"HOME": str(tmp_path)}, "/")


@pytest.fixture
def attempt(hub, source, tmp_path):
    def run(**env):
        with runner(source, hub.env | env | {"HOME": str(tmp_path)}) as reports:
            return outcome(reports).error

    return run


def kept(source):
    return {path.name: path.read_bytes() for path in Path(source.path).iterdir()}


def test_a_download_goes_on_from_where_it_stopped_and_happens_once(hub, source, attempt):
    hub.cuts += [10_000, 5_000, 0]

    assert "Could not download" in attempt()
    assert source.needs_download
    assert ARRIVED in attempt()
    assert ARRIVED in attempt()

    assert hub.starts == [0, 10_000, 15_000, 15_000]
    assert kept(source) == {"model.Q4_K_M.gguf": CONTENT}


def test_all_parts_arrive_whole_from_a_server_that_cannot_resume(hub, source, attempt):
    parts = {"m-00001-of-00002.gguf": CONTENT, "m-00002-of-00002.gguf": CONTENT[::-1]}
    hub.files = {f"Q8_0/{name}": content for name, content in parts.items()}
    hub.ignores_ranges, hub.cuts = True, [10_000]

    assert f"m-00001-of-00002.gguf {ARRIVED}" in attempt()
    assert kept(source) == parts


def test_a_damaged_download_is_discarded(hub, source, attempt):
    hub.garbles = True

    assert "does not match its checksum" in attempt()
    assert source.needs_download
    assert list(Path(f"{source.path}.partial").iterdir()) == []


def test_a_private_model_asks_for_the_token_and_then_uses_it(hub, attempt):
    hub.token = "made-up"

    assert "HF_TOKEN" in attempt()
    assert ARRIVED in attempt(HF_TOKEN="made-up")


def test_a_model_too_big_for_the_disk_is_refused_before_any_byte(hub, attempt):
    hub.sizes["model.Q4_K_M.gguf"] = 10**18

    assert "Make room" in attempt()
    assert hub.starts == []
