import pytest

from byway.runtime.briefing.occasion import Occasion
from byway.runtime.briefing.prefix import built_in_tools, prefix_for
from byway.runtime.config import layers
from byway.runtime.conversation.values import Prefix, Setup, Tool
from byway.runtime.embedded import models

MCP_TOOL = Tool("mcp__docs__find", "Find.", {}, place="mcp")


@pytest.fixture
def brief(tmp_path):
    def prefix(kind="main", model=models.DEFAULT, earlier=None, request=""):
        config = layers.load({"HOME": str(tmp_path / ".home")}, str(tmp_path))
        occasion = Occasion(kind, config, Setup(str(tmp_path), model), earlier or Prefix(), request)
        return prefix_for(occasion, (MCP_TOOL,))

    return prefix


def test_a_small_model_gets_five_plain_tools_and_any_other_gets_them_all(brief):
    small, full = brief(), brief(model="embedded/o/r")

    names = [tool.name for tool in small.tools]
    assert names == ["shell", "read_file", "write_file", "edit_file", "search"]
    assert small.tools[0].parameters["properties"] == {"command": {"type": "string"}}
    assert full.tools == (*built_in_tools(), MCP_TOOL)
    assert len({small.kind, full.kind, brief("side").kind}) == 3


def test_a_review_by_a_small_model_cannot_write(brief):
    assert [tool.name for tool in brief("review").tools] == ["shell", "read_file", "search"]


def test_a_big_project_leaves_most_of_the_window_free(brief, tmp_path):
    (tmp_path / "AGENTS.md").write_text("Indent with tabs.\n" + "More rules. " * 2000)
    for number in range(500):
        (tmp_path / f"module_{number}.py").touch()

    prefix = brief()

    assert "Indent with tabs." in prefix.system
    assert "AGENTS.md, module_0.py" in prefix.system
    assert prefix.tokens < models.SMALL_WINDOW / 4


def test_a_new_file_does_not_change_the_briefing(brief, tmp_path):
    first = brief()
    (tmp_path / "new.txt").touch()

    assert brief(earlier=first) == first
    assert "new.txt" in brief().system


def test_a_side_can_read_from_the_first_question_that_names_a_file(brief, tmp_path):
    (tmp_path / "notes.txt").touch()

    general = brief("side", request="what is node.js?")
    about_a_file = brief("side", earlier=general, request="Sum up `notes.txt`.")

    assert general.tools == ()
    assert [tool.name for tool in about_a_file.tools] == ["read_file"]
    assert brief("side", earlier=about_a_file, request="and then?") == about_a_file
