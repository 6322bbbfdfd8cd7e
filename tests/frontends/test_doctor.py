import re
import socket

from tests.harness import BYWAY


def marks(report):
    """Return the marks under each heading."""
    sections = re.findall(r"^(\S.*)\n((?: .*\n)+)", report, re.MULTILINE)
    return {title: "".join(re.findall(r"^  (\S)", body, re.MULTILINE)) for title, body in sections}


def test_a_healthy_set_up_passes_and_spends_no_tokens(byway, model):
    done = byway.run("doctor")

    assert (done.returncode, done.stderr) == (0, "")
    assert marks(done.stdout) == {
        "Configuration": "✓",
        "Model": "✓",
        "Sandbox": "✓",
        "MCP servers": "✓",
        "Daemon": "✓✓",
    }
    assert model.requests == []


def test_every_fault_is_reported_with_its_remedy(byway):
    (byway.project / ".mcp.json").write_text('{"mcpServers": {}}')
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        gone = f'[providers.gone]\nbase_url = "http://127.0.0.1:{deaf.getsockname()[1]}/v1"'
        byway.configure(tables=f'{gone}\n[mcp.docs]\ncommand = "no-such-server"')

        done = byway.run("doctor", "--model", "gone/x", env={"PATH": BYWAY.rpartition("/")[0]})

    assert done.returncode == 1
    found = marks(done.stdout)
    assert (found["Model"], found["Sandbox"][0], found["MCP servers"]) == ("✗", "✗", "!✗")
    for remedy in ("base_url", "install bubblewrap", "byway trust", "no-such-server"):
        assert remedy in done.stdout


def test_a_broken_configuration_is_named_and_the_daemon_is_still_checked(byway):
    byway.configure('aprovals = "never"')

    done = byway.run("doctor")

    assert (done.returncode, marks(done.stdout)) == (2, {"Configuration": "✗!", "Daemon": "✓✓"})
    assert str(byway.config) in done.stdout
    assert "aprovals" in done.stdout


def test_with_no_configuration_it_describes_the_embedded_model_and_downloads_nothing(byway):
    byway.config.unlink()

    done = byway.run("doctor", env={"LANG": "ru_RU.UTF-8"})

    assert (done.returncode, marks(done.stdout)["Модель"]) == (0, "!!")
    assert not (byway.home / ".cache/byway/models").exists()
