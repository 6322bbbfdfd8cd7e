"""AGENTS.md, skills and plugins, as files."""

import os

import pytest

from byway.runtime import plugins, skills
from byway.runtime.briefing import instructions
from byway.runtime.briefing.occasion import Occasion
from byway.runtime.commands import added
from byway.runtime.conversation.values import Prefix, Setup
from byway.runtime.errors import Refusal
from byway.runtime.plugins import install
from tests.projects import Project

OWN = "../home/.config/byway"
SKILL = "---\nname: pdf\ndescription: Use when: a PDF is involved\n---\nBody\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return Project(tmp_path).write({".git/HEAD": ""})


def told(project, folder=""):
    return instructions.section(Occasion("main", project.config(folder), Setup(), Prefix()))


def described(project):
    return {name: s.description for name, s in skills.find(project.config()).skills.items()}


def test_instructions_come_from_the_person_then_from_the_root_down(project):
    files = {"../AGENTS.md": "above", f"{OWN}/AGENTS.md": "own", "agents.md": "\ufeffroot\r\n"}
    files |= {"a/AGENTS.md": "replaced", "a/AGENTS.override.md": "near", "b/AGENTS.md": "beside"}

    assert told(project.write(files), "a").split("\n\n")[1::2] == ["own", "root", "near"]


@pytest.mark.parametrize(("mode", "marker"), [(0o755, ".git/stray"), (0o1777, ".git/HEAD")])
def test_a_stray_or_planted_git_folder_above_makes_no_project(tmp_path, mode, marker):
    project = Project(tmp_path).write({marker: "", "AGENTS.md": "above", "a/AGENTS.md": "near"})
    project.root.chmod(mode)

    assert told(project, "a").split("\n\n")[1::2] == ["near"]


def test_the_nearest_instructions_are_the_last_to_be_cut(project):
    project.write({"AGENTS.md": "x" * 100_000, "a/AGENTS.md": "near"})

    text = told(project, "a")

    assert (text.endswith("near"), len(text) < 66_000) == (True, True)
    [warning] = instructions.warnings(project.config("a"))
    assert f"all of {project.root}/AGENTS.md" in warning


@pytest.mark.parametrize("encoding", ["utf-16", "cp1251"])
def test_the_person_hears_of_instructions_in_another_encoding(project, encoding):
    project.write({"AGENTS.md": "Use табы".encode(encoding)})

    assert "Save it as UTF-8" in instructions.warnings(project.config())[0]


def test_a_planted_link_or_fifo_gives_the_model_nothing_hidden(project):
    project.write({f"{OWN}/private/SKILL.md": SKILL, "a/CLAUDE.md": "linked", "a/b/x": ""})
    private = project.root / OWN / "private"
    (project.root / "AGENTS.md").symlink_to(private / "SKILL.md")
    (project.root / "a/AGENTS.md").symlink_to("CLAUDE.md")
    os.mkfifo(project.root / "a/b/AGENTS.md")
    (project.root / ".agents/skills").mkdir(parents=True)
    (project.root / ".agents/skills/pdf").symlink_to(private)

    assert told(project, "a/b").split("\n\n")[1:] == ["linked"]
    found = skills.find(project.config())
    assert (found.skills, "may not read" in found.problems[0]) == ({}, True)


@pytest.mark.parametrize(
    "text",
    [
        SKILL,
        "\ufeff\n" + SKILL.replace("\n", " \r\n"),
        SKILL.replace("name: pdf\n", ""),
        SKILL.replace("name: pdf", "Name: 'PDF'  # short").replace("description", "Description"),
        SKILL.replace("Use when: a PDF is involved", '"Use when: a PDF is involved"'),
        SKILL.replace("Use when: a PDF", ">-\n  Use when: a PDF\n\n "),
        SKILL.replace("a PDF is", "a PDF\n  is").replace("---\nBody", "tools:\n- a\n---\nBody"),
    ],
)
def test_a_skill_is_read_as_people_write_it(project, text):
    project.write({".agents/skills/pdf/SKILL.md": text})

    assert described(project) == {"pdf": "Use when: a PDF is involved"}


def test_the_projects_skill_wins_and_one_without_a_description_is_named(project):
    project.write({"../home/.agents/skills/pdf/SKILL.md": "---\ndescription: own\n---\n"})
    project.write({".agents/skills/pdf/skill.md": SKILL, ".agents/skills/bare/SKILL.md": "# Bare"})

    assert described(project) == {"pdf": "Use when: a PDF is involved"}
    assert "bare/SKILL.md" in skills.find(project.config()).problems[0]


def test_a_plugin_takes_nothing_from_outside_its_folder(project):
    project.write(
        {"kit/commands/Fix It.md": "Fix it.", "kit/.git/config": "", "outside": "private"}
    )
    kit = project.root / "kit"
    (kit / "commands/again.md").symlink_to(kit / "commands/Fix It.md")
    (kit / "commands/leak.md").symlink_to("../../outside")
    os.mkfifo(kit / "pipe")

    assert install.install("kit/", project.config()) == ("kit", ("commands/leak.md", "pipe"))

    (kit / "commands/Fix It.md").unlink()
    prompts = {name: c.prompt("now") for name, c in added.commands(project.config()).items()}
    assert prompts == {"again": "Fix it.\n\nnow", "fix-it": "Fix it.\n\nnow"}
    assert os.listdir(plugins.installed()["kit"]) == ["commands"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"README.md": ""}, "not a plugin"),
        ({".mcp.json": "{"}, "kit/.mcp.json"),
        ({"skills/" + "a/" * 50 + "b": ""}, "folders deep"),
    ],
)
def test_a_refused_plugin_leaves_the_installed_one_alone(project, files, cause):
    project.write({"old/kit/commands/go.md": "Go."} | {f"kit/{k}": v for k, v in files.items()})
    install.install("old/kit", project.config())

    with pytest.raises(Refusal, match=cause):
        install.install("kit", project.config())

    assert os.listdir(plugins.folder()) == ["kit"]
    assert list(added.commands(project.config())) == ["go"]
