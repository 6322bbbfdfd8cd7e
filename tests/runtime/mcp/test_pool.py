import asyncio
import json

import pytest

from byway.runtime.conversation.signals import Result
from byway.runtime.conversation.values import Call
from byway.runtime.mcp import connection, health
from byway.runtime.mcp.messages import Orders, SurveyServers
from byway.runtime.mcp.pool import Pool
from byway.runtime.mcp.servers import Server, Spec
from tests.harness import PATIENCE
from tests.processes import is_alive
from tests.projects import Project
from tests.servers import command, table, tiny


def server(words, unset=(), **more):
    return Server("s", Spec(words[0], tuple(words[1:]), cwd="/", **more), unset=unset)


class Session:
    """A pool in a loop that runs only while the test asks it something."""

    def __init__(self, runner, folder):
        self.run, self.pool = runner.run, Pool(str(folder / "tools.json"))

    def survey(self, *servers, in_charge=True):
        question = SurveyServers(Orders(servers, "en"), for_turn=True)

        async def settled():
            self.pool.follow(servers, in_charge=in_charge)
            await self.pool.settled()
            return await self.pool.survey(question, in_charge=in_charge)

        return self.run(settled())

    def names(self, *servers):
        return [tool.name for tool in self.survey(*servers).reports[0].tools]

    def call(self, tool, text=""):
        return self.run(self.pool.call(Call("1", f"s__{tool}", json.dumps({"text": text})), print))


@pytest.fixture
def session(tmp_path):
    with asyncio.Runner() as runner:
        session = Session(runner, tmp_path)
        yield session
        runner.run(session.pool.close())


def test_a_server_of_the_current_protocol_is_followed_as_its_tools_change(session):
    current = server(command("current.py"))
    assert session.names(current) == ["s__register"]

    assert session.call("register", "late").ok

    async def listed():
        while len(session.pool.connections["s"].tools) < 2:
            await asyncio.sleep(0.01)

    session.run(listed())
    assert session.names(current) == ["s__late", "s__register"]


def test_a_turn_waits_for_a_server_that_is_starting_or_listing_again(session, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_WAIT_SECONDS", PATIENCE)
    monkeypatch.setattr(connection, "RELIST_WAIT_SECONDS", PATIENCE)
    question = SurveyServers(Orders((server(command("tiny.py")),), "en"), for_turn=True)

    def offered():
        [report] = session.run(session.pool.survey(question, in_charge=True)).reports
        return [tool.name for tool in report.tools]

    assert "s__register" in offered()
    session.call("register", "late")
    assert "s__late" in offered()


@pytest.mark.parametrize("manner", ["ignore", "exit"])
def test_an_older_server_works_whatever_it_makes_of_the_current_protocols_probe(session, manner):
    assert "s__echo" in session.names(server(command("tiny.py", "--on-probe", manner)))


def test_a_server_that_dies_keeps_its_tools_and_is_started_again(session):
    tiny = server(command("tiny.py"))
    before, first = session.names(tiny), session.call("pid").output

    died = session.call("die")

    assert died == Result("The call to the MCP server s failed: it ended with status 3", ok=False)
    assert session.call("pid").output.isdigit()
    assert not is_alive(first)
    assert session.names(tiny) == before


def test_a_call_that_takes_too_long_is_cancelled_and_the_server_goes_on(session):
    session.survey(server(command("tiny.py"), tool_timeout=3))

    assert "no answer within 3 s" in session.call("hang").output
    assert session.call("fail", "x") == Result("fail: x", ok=False)


@pytest.mark.parametrize(
    ("broken", "problem"),
    [
        (server(["sh", "-c", "cat >/dev/null"], startup_timeout=0.2), "no answer in 0.2 s"),
        (server(["head", "-c", "40000000", "/dev/zero"]), "more than 32 MiB"),
        (server(command("tiny.py", "--tools", 1_000)), "more than 1000 tools"),
    ],
)
def test_a_broken_server_is_reported_once(session, broken, problem):
    first, second = session.survey(broken), session.survey(broken)

    assert problem in first.reports[0].problem
    assert (first.news, second.news, second.reports) == (("s",), (), first.reports)


def test_only_a_change_that_main_asks_for_replaces_a_server(session):
    words = command("tiny.py")
    session.survey(server(words, env={"KEY": "a"}))

    session.survey(server(words, env={"KEY": "b"}), in_charge=False)
    session.survey(server(words, env={"KEY": ""}, unset=("KEY",)))
    assert session.call("variable", "KEY").output == "a"

    session.survey(server(words, env={"KEY": "b"}))
    assert session.call("variable", "KEY").output == "b"


def test_the_health_check_tries_each_server(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    text = tiny() + table("absent", ["no-such-program"])
    project = Project(tmp_path).write({"../home/.config/byway/config.toml": text})

    absent, working = health.check(project.config())

    assert working == ("tiny", True, "9 tools")
    assert (absent[:2], "no-such-program" in absent[2]) == (("absent", False), True)
