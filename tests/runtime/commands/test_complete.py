import pytest
from hypothesis import given
from hypothesis import strategies as st

from byway.runtime import fuzzy, mentionable
from byway.runtime.commands.complete import mention_choices
from byway.runtime.symbols import build
from tests.harness import until
from tests.projects import Project

FILES = ("src/main.py", "src/domain/remain.py", "docs/Мой отчёт.md", "mapping/index.txt")


@pytest.fixture(params=["repository", "plain folder"])
def project(tmp_path, request):
    project = Project(tmp_path).write({"node_modules/x/main.js": ""})
    files = dict.fromkeys(FILES, "") | {".gitignore": "node_modules/\n"}
    return project.commit(files) if request.param == "repository" else project.write(files)


def values(project, query, folder=""):
    return [choice.value for choice in mention_choices(query, project.config(folder))]


def test_names_come_before_paths_and_whole_words_before_scattered_letters(project):
    assert values(project, "main") == [
        "@src/main.py",
        "@src/domain/",
        "@src/domain/remain.py",
        "@mapping/",
        "@mapping/index.txt",
    ]
    assert values(project, "мой ОТ") == ['@"docs/Мой отчёт.md"']
    assert values(project, "srdore") == ["@src/domain/remain.py"]
    assert values(project, "rem", folder="src") == ["@domain/remain.py"]
    assert values(project, "[^\\(*") == []


def test_a_typed_folder_is_listed_even_if_it_is_ignored_or_outside(project):
    project.write({"../home/todo": ""})

    assert values(project, "node_modules/x/") == ["@node_modules/x/main.js"]
    assert values(project, "~/t") == ["@~/todo"]
    assert values(project, "src/")[:2] == ["@src/domain/", "@src/main.py"]


def test_new_files_appear_and_deleted_ones_go(project):
    assert values(project, "remain") == ["@src/domain/remain.py"]

    (project.root / "src/domain/remain.py").rename(project.root / "docs/remains.py")

    assert values(project, "remain") == ["@docs/remains.py"]


def test_a_large_project_catches_up_behind_the_typing(tmp_path):
    project = Project(tmp_path).write({f"d/{n}": "" for n in range(mentionable.SMALL_PROJECT + 1)})
    assert values(project, "1999") == ["@d/1999"]

    project.write({"d/fresh.txt": ""})

    assert until(lambda: values(project, "fresh")) == ["@d/fresh.txt"]


def test_files_of_submodules_and_nested_repositories_are_offered(tmp_path):
    project = Project(tmp_path).commit({".gitmodules": ""})
    for name in ("module", "nested"):
        Project(project.root, name).commit({"inner.c": "", ".gitignore": "*.o"}).write(
            {"inner.o": ""}
        )
    project.git("add", "module")

    assert values(project, "inner") == ["@module/inner.c", "@nested/inner.c"]


def test_symbols_are_offered_once_indexed_and_follow_edits(project):
    project.write({"src/main.py": "def launch():\n    pass\n"})
    assert values(project, "launch") == []
    build.refresh(str(project.root), project.env, None, lambda *_: None)
    assert values(project, "launch") == ["@src/main.py:1-2"]

    project.write({"src/main.py": "\n\ndef launch():\n    pass\ndef launcher(): ...\n"})

    assert values(project, "launch") == ["@src/main.py:3-4", "@src/main.py:5-5"]


def test_a_bare_sign_offers_what_there_is_if_anything(tmp_path):
    project = Project(tmp_path)

    assert values(project, "") == []
    assert values(project.write({"a/b": ""}), "") == ["@a/", "@a/b"]


@given(st.lists(st.text("ab/.ß]^\\-", min_size=1)), st.text("ab.ß]^\\-", max_size=4))
def test_a_name_matches_exactly_when_it_holds_the_letters_in_order(names, query):
    def holds(name):
        letters = iter(fuzzy.fold(name))
        return all(letter in letters for letter in fuzzy.fold(query))

    found = sorted(index for _, index in fuzzy.Names(names).matches(query))

    assert found == [index for index, name in enumerate(names) if holds(name)]
