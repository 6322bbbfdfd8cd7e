"""The real 135M model, through the daemon. What it says is noise, so these check its form."""

import signal

import pytest

from byway.runtime.embedded import models
from byway.runtime.protocol.requests import Submit
from tests.frontend import Frontend
from tests.harness import until
from tests.llama import CACHE_HOME, TINY, llama, outcome, runner  # noqa: F401
from tests.processes import is_alive, read_each_thread
from tests.runtime.embedded.hub import REPOSITORY, Hub

TASK = "create hello.txt containing the text: good morning"


@pytest.fixture
def tiny(byway, llama):  # noqa: F811
    byway.config.write_text(f'model = "{TINY}"\n')
    byway.env["XDG_CACHE_HOME"] = CACHE_HOME
    return byway


def runners(byway):
    """Return the pids of the model-server's children."""
    servers = byway.pids("model-server")
    children = (listed for pid in servers for listed in read_each_thread(pid, "children"))
    return [int(pid) for listed in children for pid in listed.split()]


def test_a_real_model_calls_a_tool_and_a_side_leaves_mains_cache_alone(tiny):
    tiny.run("exec", TASK)  # It may repeat its call until it is stopped.
    session = tiny.session()["id"]
    before = tiny.events(session, "reply_finished")
    assert before[0]["calls"][0]["name"] == "write_file"
    assert tiny.events(session, "tool_finished")

    assert tiny.ok("side", "--session", session, "Say hello.")
    tiny.run("exec", "--session", session, "Thank you.")

    after = tiny.events(session, "reply_finished")[len(before)]
    assert after["usage"]["cached"] >= before[-1]["usage"]["input"]

    (pid,) = runners(tiny)
    tiny.kill(*tiny.pids("model-server"))
    until(lambda: not is_alive(pid), "the model to leave with its server")


def test_the_server_outlasts_a_request_and_then_leaves(tiny):
    tiny.config.write_text(f'model = "{TINY}"\n[embedded]\nidle_seconds = 1\n')

    tiny.ok("exec", "word " * 700 + "\nSay hello.")  # Reading this outlasts the idle time.

    assert tiny.events(tiny.session()["id"], "retry_scheduled") == []
    until(lambda: not tiny.pids("model-server"), "the idle server to leave")


def test_a_file_is_served_with_its_own_template(llama):  # noqa: F811
    source = models.source_of(f"embedded/{llama.file}", {}, "/")  # It holds no template for tools.

    with runner(source, {}) as reports:
        served = outcome(reports)

    assert served.url
    assert "no place for tools" in served.remark


def test_a_damaged_file_is_named(byway):
    (byway.project / "broken.gguf").write_bytes(b"GGUF" + bytes(100))

    done = byway.run("exec", "--model", "embedded/broken.gguf", "hello")

    assert done.returncode == 1
    assert f"could not load {byway.project}/broken.gguf" in done.stderr


def test_an_interrupt_stops_a_download(byway):
    with Hub({"model.gguf": bytes(100_000)}) as hub:
        hub.trickles = True
        turn = byway.start("exec", "--model", f"embedded/{REPOSITORY}", "hello", env=hub.env)
        until(lambda: hub.starts, "the download to start")

        turn.send_signal(signal.SIGINT)

        until(hub.hung_up.is_set, "the download to stop")
        until(lambda: not byway.pids("model-server"), "the server to leave")


def test_a_download_is_asked_about_once(byway):
    byway.config.write_text(f'model = "embedded/{REPOSITORY}"\n')
    with Hub({"model.gguf": bytes(100_000)}) as hub:
        hub.trickles = True
        byway.env |= hub.env
        person = Frontend(byway)
        assert person.submit("hello").confirm.endswith("Download it?")
        person.do(Submit(person.session, "hello", attended="terminal", confirmed=True))
        until(lambda: hub.starts, "the download to start")

        assert person.submit("/side and meanwhile?").side
