import contextlib
import os
import random
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from byway.runtime import addresses
from byway.runtime.conversation import events as ev
from byway.runtime.conversation.values import Call
from byway.runtime.errors import Refusal
from byway.runtime.snapshots import records, store
from byway.runtime.snapshots.records import Limits
from byway.runtime.snapshots.timeline import Timeline
from byway.runtime.snapshots.undo import undo
from tests.projects import Project

CALL = Call("c", "shell", "{}")


class Session(Project):
    """A project whose turns are played by the test."""

    limits, folder, id = Limits(), "", "session"

    def opened(self):
        return store.opened(self.id, self.config(self.folder), self.limits)

    def admit(self, turn, calls=None):
        with self.opened() as opened:
            return Timeline(opened, calls or {}, lambda *_: None).admit(turn, "work", "")

    @contextlib.contextmanager
    def turn(self):
        turn, started = addresses.new_id(), ev.ToolStarted(CALL, "sandbox", True, at=time.time())
        self.admit(turn)
        yield
        self.closed = self.admit("", {turn: [started, ev.ToolFinished(CALL, "", at=time.time())]})

    def run(self, command):
        with self.turn():
            subprocess.run(["bash", "-ec", command], cwd=self.root / self.folder, check=True)

    def undo(self, scope="", undo_id=""):
        with self.opened() as opened:
            told = []
            report = undo(opened, undo_id or addresses.new_id(), scope, told.append)
            return "\n".join((report, *told))

    def stored(self):
        files = Path(records.snapshots_dir(self.id)).rglob("*")
        return sum(path.stat().st_size for path in files if path.is_file())


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return Session(tmp_path).write({"a.txt": "one\n", "src/b.txt": "bee\n"})


@pytest.mark.parametrize(
    "command",
    [
        "echo two > a.txt; rm -r src; mkdir -p new/deep; touch new/deep/file",
        "mv src lib",
        "rm a.txt; mkdir a.txt; echo x > a.txt/inner",
        "rm -r src; echo x > src",
        "rm a.txt; ln -s src/b.txt a.txt",
        "rm a.txt; mkfifo a.txt",
        "rm a.txt; git init -q a.txt.d; echo x > a.txt.d/inner",
        r"""for n in $'\xff\xfe' $'new\nline' ':(top)*' -rf 'ф 文'; do echo x > "./$n"; done""",
        "touch -r a.txt src/when; echo eno > a.txt; touch -r src/when a.txt",
    ],
)
def test_whatever_a_turn_did_is_taken_back(session, command):
    before = session.files()
    session.run(command)
    assert session.files() != before

    session.undo()

    assert session.files() == before
    assert not (session.root / "new").exists()


def test_bytes_are_exact_whatever_git_would_convert_and_the_index_is_untouched(session):
    attributes = "* text eol=crlf ident filter=f\n*.u working-tree-encoding=UTF-16\n"
    session.commit({"a.txt": "one\n"}).git("config", "core.autocrlf", "true")
    session.git("config", "filter.f.clean", f"touch {session.root}/ran")
    session.write({".gitattributes": attributes, "m": b"a\r\nb\n$Id: x $\r", "w.u": b"odd"})
    before, their_git = session.files(), session.files(".git")

    session.run("echo x > m; rm w.u a.txt")
    session.undo()

    assert (session.files(), session.files(".git")) == (before, their_git)


def test_permissions_come_back(session):
    session.write({"key": "secret", "tool": "#!/bin/sh"})
    modes = {"key": 0o600, "tool": 0o755, "a.txt": 0o644}
    for name, mode in modes.items():
        (session.root / name).chmod(mode)

    session.run("rm key; chmod -x tool; chmod +x a.txt")
    session.undo()

    assert {name: (session.root / name).stat().st_mode & 0o777 for name in modes} == modes


def test_files_in_nested_repositories_are_restored(session):
    inner = Project(session.root, "inner").commit({"i.txt": "i\n", ".gitignore": "*.o\n"})
    Project(inner.root, "deeper").commit({"d.txt": "d\n"})
    before = session.files()

    session.run("echo x > inner/i.txt; rm inner/deeper/d.txt; touch inner/new")

    assert "inner/deeper/d.txt, inner/i.txt" in session.undo()
    assert session.files() == before


def test_undo_repeats_and_passes_over_turns_that_changed_nothing(session):
    session.run("echo two > a.txt")
    session.run("echo three > a.txt")
    session.run("true")

    seen = [(session.undo(), session.files()["a.txt"])[1] for _ in range(2)]

    assert seen == [b"two\n", b"one\n"]
    assert session.undo() == "There is nothing to undo."


def test_the_same_undo_asked_twice_runs_once(session):
    session.run("echo two > a.txt")
    session.run("echo three > a.txt")

    assert session.undo(undo_id="same") == session.undo(undo_id="same")
    assert session.files()["a.txt"] == b"two\n"


@pytest.mark.parametrize(("scope", "expected"), [("rest", b"mine\n"), ("all", b"one\n")])
def test_a_later_edit_stops_it_until_the_person_chooses(session, scope, expected):
    session.run("echo two > a.txt; echo two > src/b.txt")
    edited = session.write({"a.txt": "mine\n", "later.txt": "later\n"}).files()

    with pytest.raises(Refusal, match=r"edited.*: a\.txt\n"):
        session.undo()
    assert session.files() == edited
    report = session.undo(scope)

    assert session.files() == {"a.txt": expected, "src/b.txt": b"bee\n", "later.txt": b"later\n"}
    copies = Path(report.split("kept in ")[1].split("\n")[0])
    assert (copies / "src/b.txt").read_text() == "two\n"
    assert scope == "rest" or (copies / "a.txt").read_text() == "mine\n"


def test_nothing_is_written_through_a_link(session, tmp_path):
    outside = Project(tmp_path, "outside").write({"b.txt": "theirs\n"})
    before = session.files()
    session.run(f"rm -r src a.txt; ln -s {outside.root} src; ln -s {outside.root}/b.txt a.txt")
    session.undo()
    assert session.files() == before

    session.run("rm -r src")
    (session.root / "src").symlink_to(outside.root)
    for scope in ("", "all"):
        with pytest.raises(Refusal, match=r"src/b\.txt"):
            session.undo(scope)

    assert outside.files() == {"b.txt": b"theirs\n"}


def test_ignored_files_are_named_and_never_removed_even_if_the_rules_change(session):
    session.commit({".gitignore": ".env\nbuild/\n", "build/tracked": "t\n"})
    session.write({".env": "A=1\n", "build/out": "o\n"})
    session.run("echo A=2 > .env; echo changed > build/tracked")
    assert "cannot be restored (ignored, too large or unreadable): .env" in session.undo()
    assert session.files()["build/tracked"] == b"t\n"
    before = session.files()

    session.run("rm .gitignore")
    session.undo()

    assert session.files() == before


@pytest.mark.parametrize("ignored", ["*.log\n", "src/\n"])
def test_in_a_subfolder_only_that_folder_is_covered(session, ignored):
    session.commit({".gitignore": ignored})
    session.folder = "src"

    session.run("echo x > b.txt; echo x > ../a.txt; echo x > run.log")

    assert "Restored: b.txt\n" in session.undo()
    assert session.files()["a.txt"] == b"x\n"
    assert ("src/run.log" in session.files()) == (ignored == "*.log\n")


def test_a_huge_file_is_not_read_and_a_file_that_became_huge_is_restored(session):
    session.limits = Limits(file_bytes=1000)
    subprocess.run(["truncate", "-s", "100G", session.root / "huge"], check=True)

    session.run("truncate -s 200G huge; truncate -s 5000 a.txt")

    assert "too large or unreadable): huge\n" in session.undo()
    assert (session.root / "a.txt").read_text() == "one\n"


def test_what_does_not_fit_is_left_out_largest_first_and_is_not_taken_for_new(session):
    session.limits = Limits(picture_bytes=1000)
    before = session.write({"big": "x" * 900, "bigger": "x" * 950}).files()

    session.run("rm a.txt big")

    assert (session.closed.by_turn, "bigger" in session.undo()) == (2, False)
    assert session.files() == before


def test_too_many_files_do_not_stop_the_turn_and_undo_says_why(session):
    session.limits = Limits(new_files=1)

    session.run("echo two > a.txt")

    assert re.search("A snapshot of this turn is missing.*more than 1 new", session.undo())


def test_disk_use_is_bounded_and_the_newest_turns_survive(session):
    session.limits = Limits(history_bytes=450_000)
    versions = [random.Random(seed).randbytes(200_000) for seed in range(12)]
    for version in versions:
        with session.turn():
            session.write({"data": version})

    assert session.stored() < 1_200_000
    for version in versions[-2:-4:-1]:
        session.undo()
        assert session.files()["data"] == version


@pytest.mark.parametrize("damage", ["index.lock", "index", "HEAD", "notes.json"])
def test_what_a_crash_leaves_behind_is_mended(session, damage):
    session.run("echo two > a.txt")
    (next(Path(records.snapshots_dir(session.id)).glob("*.git")) / damage).write_text("junk")

    session.run("echo three > a.txt")
    session.undo()
    session.undo()

    assert session.files()["a.txt"] == b"one\n"


def test_a_lost_copy_is_reported_and_the_file_is_left(session):
    session.run("echo two > a.txt")
    shutil.rmtree(next(Path(records.snapshots_dir(session.id)).glob("*.git/objects")))

    with pytest.raises(Refusal, match="stored copy is damaged"):
        session.undo()

    assert session.files()["a.txt"] == b"two\n"


def test_a_new_session_clears_away_the_snapshots_of_long_unused_ones(session):
    for session.id in ("old", "recent"):
        session.run("echo x >> a.txt")
    os.utime(records.snapshots_dir("old"), (0, 0))

    session.id = "new"
    session.run("true")

    assert [bool(records.turn_files(name)) for name in ("old", "recent")] == [False, True]


def test_a_later_session_shares_the_stored_files_and_outlives_the_first(session):
    session.run("echo two > a.txt")
    first, session.id = records.snapshots_dir(session.id), "later"

    session.run("rm -r a.txt src")
    objects = Path(first).glob("*.git/objects/??/*")
    assert {path.stat().st_nlink for path in objects} == {2}
    shutil.rmtree(first)
    session.undo()

    assert session.files() == {"a.txt": b"two\n", "src/b.txt": b"bee\n"}
    assert session.undo() == "There is nothing to undo."


def test_a_file_that_comes_to_be_ignored_is_no_longer_followed(session):
    session.run("echo 1 > run.log")
    session.write({".gitignore": "*.log\n"})

    session.run("echo 2 > run.log")

    assert "cannot be restored" in session.undo()
    assert session.files()["run.log"] == b"2\n"
