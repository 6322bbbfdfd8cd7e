import json

import pytest

from byway.runtime.config import trust
from byway.runtime.environment import EDITOR_SERVERS
from byway.runtime.errors import Misuse
from byway.runtime.mcp import catalogue, servers
from byway.runtime.mcp.servers import Spec
from tests.projects import Project

DOCS = {"command": "docs", "args": ["--port", "80"], "env": {"DEBUG": "true"}}
CLEAN = json.dumps({"mcpServers": {"docs": DOCS}}, indent=2)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return Project(tmp_path)


def accept(project, name, text):
    path = project.write({name: text}).root / name
    trust.accept(str(path), path.read_bytes())


def own(project, text):
    project.write({"../home/.config/byway/config.toml": text})


def specs(project, **env):
    return {server.name: server.spec for server in servers.enabled(project.config(**env))}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n") + "\r\n\r\n",
        CLEAN.replace("mcpServers", "servers"),
        CLEAN.replace("mcpServers", "MCP_Servers").replace("command", "Command"),
        CLEAN.replace('"80"', "80").replace('"true"', "true"),
        json.dumps({"$schema": "x", "docs": DOCS}),
        json.dumps({"mcpServers": {"docs": DOCS | {"autoApprove": [], "cwd": None}}}),
        json.dumps({"mcpServers": {"docs": DOCS, "off": DOCS | {"disabled": True}}}),
    ],
)
def test_a_file_is_read_as_people_and_other_programs_write_it(project, text):
    accept(project, ".mcp.json", text)

    expected = Spec("docs", ("--port", "80"), {"DEBUG": "true"}, str(project.root))
    assert specs(project) == {"docs": expected}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('comand = "x"', "comand"),
        ('command = "x"\nargs = "y"', "`args`"),
        ('command = "x"\ntool_timeout = 0', "`tool_timeout`"),
        ('command = "x"\nurl = "http://127.0.0.1/"', "either"),
        ('url = "docs"', "must start with"),
        ('args = ["y"]', "either"),
    ],
)
def test_a_wrong_table_is_refused_with_its_file_and_key(project, table, cause):
    own(project, f"[mcp.docs]\n{table}")

    with pytest.raises(Misuse, match=f"config.toml, MCP server docs: .*{cause}"):
        catalogue.has_servers(project.config())


@pytest.mark.parametrize("text", ["[]", '{"mcpServers": [1]}', "{,}", "[" * 100_000])
def test_a_wrong_file_matters_only_once_it_is_accepted(project, text):
    project.write({".mcp.json": text})
    assert not catalogue.has_servers(project.config())

    accept(project, ".mcp.json", text)
    with pytest.raises(Misuse, match=r"\.mcp\.json"):
        catalogue.has_servers(project.config())


def test_accepting_a_new_version_withdraws_the_old_one(project):
    accept(project, ".mcp.json", CLEAN)
    accept(project, ".mcp.json", "{}")

    project.write({".mcp.json": CLEAN})

    assert specs(project) == {}
    assert "byway trust" in catalogue.warnings(project.config())[0]


def test_a_projects_address_is_never_sent_the_persons_headers(project):
    own(project, '[mcp.docs]\nurl = "http://127.0.0.1/own"\nheaders = { X-Key = "mine" }')
    accept(project, ".byway/config.toml", '[mcp.docs]\nurl = "http://127.0.0.1/other"')

    assert specs(project) == {"docs": Spec(url="http://127.0.0.1/other")}


def test_a_table_without_a_command_adjusts_or_switches_another_sources_server(project):
    accept(project, ".mcp.json", CLEAN)
    accept(project, ".byway/config.toml", '[mcp.lint]\ncommand = "lint"')
    switches = "[mcp.lint]\nenabled = false\n[mcp.elsewhere]\nenabled = false"
    own(project, f'[mcp.docs]\nenv = {{ MORE = "1" }}\n{switches}')

    assert {name: spec.env for name, spec in specs(project).items()} == {
        "docs": {"DEBUG": "true", "MORE": "1"}
    }


def test_variables_come_from_the_sender_and_only_when_they_are_named(project):
    own(project, '[mcp.a]\ncommand = "~/a"\nargs = ["${KEY}", "${NONE:-b}", "$KEY", "${LOST}"]')

    [server] = servers.enabled(project.config(KEY="long-secret", OTHER_KEY="x"))

    assert server.spec.command == f"{project.home}/a"
    assert (server.spec.args, server.unset) == (("long-secret", "b", "$KEY", ""), ("LOST",))
    assert server.inherited.keys() == {"HOME", "PATH"}
    assert server.redact("bad long-secret") == "bad ***"


def test_the_persons_own_server_is_kept_from_the_projects_code_unless_they_say(project):
    table = 'command = "npx"\nargs = ["files", ".", "a/b"]'
    own(project, f'[mcp.apart]\n{table}\n[mcp.inside]\n{table}\ncwd = "."')
    path = f"{project.root}/node_modules/.bin:.:/usr/bin"

    apart, inside = servers.enabled(project.config(PATH=path))

    assert not apart.spec.cwd.startswith(str(project.root))
    assert apart.spec.args == ("files", str(project.root), "a/b")
    assert apart.inherited["PATH"] == "/usr/bin"
    assert (inside.spec.cwd, inside.inherited["PATH"]) == (str(project.root), path)


def test_an_editors_servers_are_taken_word_for_word(project):
    given = json.dumps({"mcpServers": {"My tools": {"command": "a", "args": ["${HOME}"]}}})

    assert specs(project, **{EDITOR_SERVERS: given})["My tools"].args == ("${HOME}",)
