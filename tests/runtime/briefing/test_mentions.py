import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from byway.runtime.briefing import mentions
from tests.projects import Project

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def with_window(tmp_path, tokens):
    provider = f'[providers.local]\nbase_url = "http://127.0.0.1/v1"\ncontext_window = {tokens}'
    Project(tmp_path, "home").write({".config/byway/config.toml": f'model = "local/m"\n{provider}'})


@pytest.fixture
def project(tmp_path):
    with_window(tmp_path, 1_000_000)
    names = ("my notes.txt", "отчёт.md", "文件.txt", "cafe\u0301.txt", "src/m.py", "test/t", "a(1)")
    return Project(tmp_path).write(dict.fromkeys(names, "text\n") | {"a.txt": "1\n2\n3\n4\n"})


def attached(project, text):
    found = mentions.expand(text, project.config())
    return dict(re.findall(r'<file path="(.*)">\n(?s:(.*?))\n</file>', found.text)), found.warnings


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("@a.txt, then (@src/m.py). Is @a.txt's end right?", ["a.txt", "src/m.py"]),
        ("@a.txt,@src class names", ["a.txt", "src"]),
        ('see @"my notes.txt".', ["my notes.txt"]),
        (r"see @my\ notes.txt", ["my notes.txt"]),
        ("прочти @«my notes.txt» и «@отчёт.md»!", ["my notes.txt", "отчёт.md"]),
        ("请看@文件.txt，谢谢", ["文件.txt"]),
        ("@caf\u00e9.txt", ["cafe\u0301.txt"]),
        ("**@a(1)**\r\n@src/", ["a(1)", "src/"]),
        ("write to me@a.txt or иван@почта.рф, or ask @alice about @property", []),
        ("`@a.txt` and\n```py\n@a.txt\n```\n@src/m.py", ["src/m.py"]),
        ("@test\ndef f(): ...\n@app.route('/x')\n@pytest.fixture\ndef g(): ...", []),
        ("@@ -1,2 +1,2 @@ and a lone @ or @...", []),
    ],
)
def test_files_are_told_from_other_uses_of_the_sign(project, text, names):
    files, warnings = attached(project, text)

    assert (list(files), warnings) == (names, ())


@pytest.mark.parametrize("mention", ["@a.txt:2-3", "@a.txt#L2-L3.", '@"a.txt":2-3', "@a.txt:3-2"])
def test_a_range_attaches_only_those_lines(project, mention):
    files, warnings = attached(project, mention)

    assert (files["a.txt:2-3"].split("\n[")[0], warnings) == ("2\n3", ())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_any_other(project, encoding):
    project.write({"w.txt": "один\r\nдва\r\n".encode(encoding)})

    assert attached(project, "@w.txt") == ({"w.txt": "один\nдва"}, ())


def test_folders_images_and_the_home_folder(project):
    project.write({"shot.png": PNG, "../home/todo": "milk\n"})

    assert attached(project, "@src @~/todo")[0] == {"src": "m.py", "~/todo": "milk"}
    (image,) = mentions.expand("@shot.png", project.config()).images
    assert image.media_type == "image/png"


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("gone.txt", "no such file"),
        ("pipe", "a pipe"),
        ("huge", "larger than 8 MiB"),
        ("binary", "neither text"),
        ("big.png", "3.75 MB"),
        ("a.txt:9", "ends before"),
        ("link", "credentials"),
        ("links/key", "credentials"),
        ("x" * 300 + ".txt", "no such file"),
        ("nul\0.txt", "no such file"),
    ],
)
def test_what_cannot_be_attached_gets_a_warning_with_the_reason(project, name, reason):
    project.write({"binary": b"\0\1", "huge": "", "../home/.ssh/key": "secret"})
    project.write({"big.png": PNG + bytes(4_000_000)})
    os.mkfifo(project.root / "pipe")
    os.truncate(project.root / "huge", 1 << 36)
    (project.root / "link").symlink_to(project.home / ".ssh/key")
    (project.root / "links").symlink_to(project.home / ".ssh")

    files, (warning,) = attached(project, f"read @{name}, please")

    assert (files, reason in warning) == ({}, True)


def test_long_files_are_cut_and_a_message_holds_only_so_much(project):
    project.write({f"{n}.log": ("x" * 49 + "\n") * 3000 for n in range(5)})

    files, warnings = attached(project, " ".join(f"@{n}.log" for n in range(5)))

    assert list(files) == ["0.log", "1.log", "2.log", "3.log"]
    assert "up to line 1000" in warnings[0]
    assert "@4.log was not attached" in warnings[-1]


def test_attachments_leave_room_in_a_small_window(project, tmp_path):
    with_window(tmp_path, 4_000)

    files, warnings = attached(project.write({"n.txt": "123456789\n" * 2_000}), "@n.txt @a.txt")

    assert (list(files), files["n.txt"].count("123456789")) == (["n.txt"], 200)
    assert "up to line 200" in warnings[0]


@given(st.text(st.characters(codec="utf-8", exclude_characters="\n"), min_size=1))
def test_any_name_is_read_back_as_it_was_written(name):
    (mention,) = mentions.find(f"see {mentions.written(name)} now")

    assert mention.readings[0].name == mentions.typed_name(mentions.written(name)) == name
