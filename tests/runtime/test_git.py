import os
import shutil

import pytest

from byway.runtime.errors import Misuse, Refusal
from byway.runtime.repository import Repository
from tests.projects import Project


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return Project(tmp_path).commit({"a.txt": "one\n", ".gitignore": "*.log\n"})


def changed_lines(diff):
    lines = diff.text.splitlines()
    return [line for line in lines if line[0] in "+-" and line[:3] not in ("+++", "---")]


def test_the_diff_has_staged_unstaged_and_untracked_changes_and_git_is_untouched(project):
    project.write({"staged.txt": "staged\n"}).git("add", "staged.txt")
    project.write({"a.txt": "two\n", "новый файл.txt": "new\n", "x.log": "no\n", "empty": ""})
    before = project.files(".git")

    diff = Repository(project.config()).uncommitted()

    assert changed_lines(diff) == ["-one", "+two", "+staged", "+new"]
    assert "b/новый файл.txt" in diff.text
    assert "b/empty" in diff.text
    assert project.files(".git") == before


def test_a_branch_is_compared_from_where_it_parted_and_a_commit_with_its_parent(project):
    project.git("checkout", "-qb", "work")
    project.commit({"b.txt": "mine\n"}).git("checkout", "-q", "main")
    project.commit({"c.txt": "theirs\n"}).git("checkout", "-q", "work")
    repository = Repository(project.write({"d.txt": "draft\n"}).config())

    assert changed_lines(repository.against("main")) == ["+mine", "+draft"]
    assert changed_lines(repository.of_commit("main")) == ["+theirs"]
    assert changed_lines(repository.of_commit("main~1")) == ["+*.log", "+one"]
    assert (repository.is_branch("main"), repository.is_branch("HEAD")) == (True, False)
    with pytest.raises(Misuse, match="no branch or commit called --output=x"):
        repository.of_commit("--output=x")


def test_nothing_that_the_repository_names_is_run(project):
    mark, trap = project.root.parent / "ran", project.root / "bin/git"
    project.commit({".gitattributes": "* filter=f diff=d\n"})
    project.write({"bin/git": f"#!/bin/sh\n: > {mark}\n"})
    trap.chmod(0o755)
    inner = Project(project.root, "inner").commit({"i.txt": "i\n", ".gitattributes": "* filter=f"})
    project.git("add", "inner")
    for repository in (project, inner):
        for key in (
            *("core.fsmonitor", "core.pager", "diff.external"),
            *("filter.f.clean", "filter.f.process", "diff.d.textconv", "diff.d.command"),
        ):
            repository.git("config", key, str(trap))
        shutil.copy(trap, repository.root / ".git/hooks/post-index-change")
    project.write({"a.txt": "two\n", "inner/i.txt": "j\n"})
    config = project.config(PATH=f"{trap.parent}:bin:{os.environ['PATH']}")

    assert "+two" in Repository(config).uncommitted().text
    assert "filter=f" in Repository(config).of_commit("HEAD").text
    assert not mark.exists()

    project.git("status", check=False)
    assert mark.exists()


@pytest.mark.parametrize("form", ["worktree", "split index", "sha256", "unborn", "autocrlf"])
def test_the_diff_works_in_every_form_of_repository(project, form):
    expected = ["-one", "+two"]
    if form == "worktree":
        project.git("worktree", "add", "-q", "../other")
        project = Project(project.root.parent, "other")
    elif form == "split index":
        project.git("update-index", "--split-index")
    elif form == "autocrlf":
        project.git("config", "core.autocrlf", "true")
        project.write({".gitignore": "*.log\r\n"})
    else:
        project = Project(project.root.parent, "other")
        project.git("init", "-q", f"--object-format={'sha256' if form == 'sha256' else 'sha1'}")
        if form == "sha256":
            project.commit({"a.txt": "one\n"})
        else:
            expected = ["+two"]

    diff = Repository(project.write({"a.txt": "two\n"}).config()).uncommitted()

    assert changed_lines(diff) == expected


def test_what_the_diff_leaves_out_is_named(project):
    Project(project.root, "vendor").commit({"v.txt": "v\n"})
    with open(project.root / "huge.bin", "wb") as huge:
        huge.truncate(1 << 32)

    diff = Repository(project.config()).uncommitted()

    assert (diff.text, [warning.split(": ")[1] for warning in diff.warnings]) == (
        "",
        ["vendor/", "huge.bin"],
    )


def test_a_folder_outside_any_repository_is_refused(tmp_path):
    with pytest.raises(Refusal, match="not in a git repository"):
        Repository(Project(tmp_path).config())
