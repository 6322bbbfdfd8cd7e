"""A real model for tests: the 135M one, downloaded once into the cache of whoever runs them."""

import contextlib
import os
import subprocess
from typing import NamedTuple

import pytest

from byway.runtime import paths, rendezvous, wire
from byway.runtime.embedded import models
from byway.runtime.embedded.messages import ModelReported, ServeModel

TINY = "embedded/smollm2-135m"
CACHE_HOME = paths.cache_dir(os.environ) + "-tests"


class Llama(NamedTuple):
    url: str  # It ends in /v1.
    key: str
    file: str


@contextlib.contextmanager
def runner(source, env):
    """Run the process that the model-server runs, and give its reports."""
    order = ServeModel(source, models.SMALL_WINDOW, 60, "en", {})
    command = rendezvous.python_command("byway.runtime.embedded.runner")
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(wire.encode(order) + b"\n")
        child.stdin.flush()
        try:
            yield (wire.decode(line, ModelReported) for line in child.stdout)
        finally:
            child.kill()


def outcome(reports):
    return next(report for report in reports if not report.progress)


@pytest.fixture(scope="session")
def llama():
    """A llama.cpp server with the 135M model, Byway's tool template and 4,096 tokens a slot."""
    source = models.source_of(TINY, {"XDG_CACHE_HOME": CACHE_HOME}, "/")
    with runner(source, os.environ) as reports:
        served = outcome(reports)
        if served.error.startswith(("Could not download", "Hugging Face answered")):
            pytest.skip(served.error)
        assert (served.error, served.remark) == ("", "")
        yield Llama(f"{served.url}/v1", served.key, f"{source.path}/model.gguf")
