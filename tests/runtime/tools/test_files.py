import base64
import codecs
import json
import os
import resource
import subprocess
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from byway.runtime.conversation.values import Call
from byway.runtime.tools import diffs, dispatch, text
from byway.runtime.tools.context import Context
from tests.toolbox import edit, read, write

CLEAN = "первая\nsecond é\nthird\n"
FORMS = {
    "lf": lambda s: s.encode(),
    "crlf": lambda s: s.replace("\n", "\r\n").encode(),
    "cr": lambda s: s.replace("\n", "\r").encode(),
    "bom": lambda s: s.encode("utf-8-sig"),
    "utf-16-crlf": lambda s: s.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda s: codecs.BOM_UTF16_BE + s.encode("utf-16-be"),
    "utf-32": lambda s: s.encode("utf-32"),
}


class Thread:
    """Calls the file tools directly, and remembers what it has seen as a real thread does."""

    def __init__(self, folder, name="main"):
        self.folder, self.name, self.seen = folder, name, {}

    def __call__(self, call):
        env, output = {"HOME": str(self.folder)}, f"{self.folder}-output"
        context = Context(self.name, str(self.folder), env, self.seen, None, None, output, print)
        result = dispatch.run(Call("id", call[0], json.dumps(call[1])), context)
        self.seen |= result.seen
        return result


@pytest.fixture
def main(tmp_path):
    return Thread(tmp_path)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "f"


@pytest.mark.parametrize("form", FORMS)
def test_a_file_reads_like_a_clean_one_and_keeps_its_form(main, file, form):
    saved = FORMS[form]
    file.write_bytes(saved(CLEAN))

    assert main(read("f")).output == CLEAN
    assert main(edit("f", "первая\nsecond", "one\nand\ntwo")).ok
    assert file.read_bytes() == saved("one\nand\ntwo é\nthird\n")
    assert main(write("f", "all\nnew\n")).ok
    assert file.read_bytes() == saved("all\nnew\n")


def test_mixed_line_endings_and_a_missing_last_one_stay_as_they_were(main, file):
    file.write_bytes(b"a\r\nb\nc\r\nd\r\ne")

    main(edit("f", "a\nb\nc\nd", "a\nb\nC\nd"))

    assert file.read_bytes() == b"a\r\nb\nC\r\nd\r\ne"


def test_a_legacy_encoding_survives_an_edit_and_is_never_mixed(main, file):
    file.write_bytes("# привет\nx = 1\n".encode("cp1251"))

    shown = main(read("f")).output
    assert "Not valid UTF-8" in shown
    assert not main(write("f", shown)).ok
    assert not main(edit("f", "1", "'один'")).ok
    assert main(edit("f", "1", "2")).ok
    assert file.read_bytes() == "# привет\nx = 2\n".encode("cp1251")


def test_composed_letters_match_decomposed_ones(main, file):
    file.write_text(unicodedata.normalize("NFD", "café й\n"))

    main(edit("f", "café", r"\1 tea"))

    assert file.read_text() == unicodedata.normalize("NFD", "\\1 tea й\n")


def test_a_write_keeps_the_mode_and_links_and_leaves_no_draft(main, file, tmp_path):
    file.write_text("one")
    file.chmod(0o750)
    (tmp_path / "soft").symlink_to("f")
    with file.open() as reader:
        main(write("soft", "two"))
        assert reader.read() == "one"  # It was replaced in one step, not overwritten.
    os.link(file, tmp_path / "hard")

    main(edit("f", "two", "3"))

    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(
        ("f", "soft", "hard"), "3"
    )
    assert (file.stat().st_mode & 0o777, (tmp_path / "soft").is_symlink()) == (0o750, True)


@pytest.mark.parametrize("links", [0, 1])
def test_a_write_that_runs_out_of_room_changes_nothing(main, file, tmp_path, links):
    file.write_text("precious")
    for number in range(links):
        os.link(file, tmp_path / str(number))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        result = main(write("f", "x" * (2 << 20)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert result.output == "f: File too large."
    assert (file.read_text(), len(os.listdir(tmp_path))) == ("precious", 1 + links)


def test_a_new_file_gets_its_folders_and_a_diff(main, tmp_path):
    result = main(write("~/a/b", "new\n"))

    assert result.diff == "--- /dev/null\n+++ ~/a/b\n@@ -0,0 +1,1 @@\n+new\n"
    assert (tmp_path / "a/b").read_text() == "new\n"


@pytest.mark.parametrize("call", [write("f"), edit("./f", "one", "two")])
def test_a_file_that_changed_since_it_was_seen_must_be_read_again(main, file, call):
    file.write_text("one a")
    main(read("f"))
    times = file.stat()
    file.write_text("one b")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))

    assert "has changed" in main(call).output
    assert file.read_text() == "one b"
    main(read("f"))
    assert main(call).ok


def test_an_unseen_file_may_be_replaced_unless_another_thread_wrote_it(main, file, tmp_path):
    file.write_text("the person's")

    assert Thread(tmp_path, "side")(write("f", "the side's")).ok
    assert "Another thread" in main(write("f")).output
    assert file.read_text() == "the side's"


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (edit("f", "x = 1", "y"), "2 times in f, at lines 2, 4"),
        (edit("f", "aa", "b"), "2 times in f, at lines 5, 5"),
        (edit("f", "def first():\n    x = 1", "y"), "line 1; copy it exactly"),
        (edit("f", "def secnod():", "y"), "line 3; copy it exactly"),
        (edit("f", "zzzzzz", "y"), "Read the file again"),
        (edit("f", "", "y"), "old is empty"),
        (edit("f", "aaa", "aaa"), "nothing to change"),
        (edit("g", "a", "b"), "create it with write_file"),
        (write("."), "not a regular file"),
        (write("f/g"), "Not a directory"),
        (read("g"), "No such file"),
        (read("f", offset=9), "only 5 lines"),
        (read("f", offset=-1), "arguments are not valid"),
    ],
)
def test_a_failure_says_what_to_try_and_changes_nothing(main, file, call, told):
    content = "def first():\n\tx = 1\ndef second():\n\tx = 1\naaa\n"
    file.write_text(content)

    result = main(call)

    assert (result.ok, file.read_text()) == (False, content)
    assert told in result.output


def test_replace_all_counts_the_places(main, file):
    file.write_text("a b a")

    assert main(edit("f", "a", "c", replace_all=True)).output == "Edited f in 2 places."
    assert file.read_text() == "c b c"


def test_a_read_only_file_is_left_alone_even_by_root(main, file):
    file.write_text("generated")
    file.chmod(0o444)

    assert "marked read-only" in main(write("f")).output


def test_a_long_file_is_read_in_ranges(main, file):
    file.write_text("".join(f"{n}\n" for n in range(1, 2_501)))

    assert main(read("f")).output.endswith("\n2000\n[Lines 1-2000. Go on with offset=2001.]")
    assert main(read("f", offset=7, limit=2)).output.startswith("7\n8\n[")
    assert main(read("f", offset=2_500)).output == "2500\n"


@pytest.mark.parametrize(("extra", "end"), [(0, ""), (5, " [... 5 more characters]")])
def test_a_long_line_is_cut_only_past_the_limit(main, file, extra, end):
    file.write_text("x" * (10_000 + extra) + "\nnext\n")

    assert main(read("f")).output == f"{'x' * 10_000}{end}\nnext\n"


def test_a_huge_file_can_be_read_but_not_edited(main, file):
    file.write_text("line\n" * 2_000)
    os.truncate(file, text.MAX_BYTES + 1)

    assert main(read("f", limit=1)).output.startswith("line\n[")
    assert "over the limit" in main(edit("f", "line", "x")).output


def test_what_is_not_text_is_named_for_what_it_is(main, tmp_path):
    png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
    for name, content in {"picture": png, "blob": b"a\0b", "empty": b""}.items():
        (tmp_path / name).write_bytes(content)
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "sub").mkdir()

    [image] = main(read("picture")).images
    assert (image.media_type, base64.b64decode(image.data)) == ("image/png", png)
    assert [main(read(name)).output for name in ("blob", "empty", "pipe", ".")] == [
        "blob is binary (3 bytes). Inspect it with shell.",
        "(empty file)",
        "pipe is not a regular file.",
        "blob\nempty\npicture\npipe\nsub/",
    ]


LINES = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "\n", "d"]), max_size=30).map("".join)


@given(LINES, LINES, LINES, LINES)
def test_git_turns_the_old_file_into_the_new_with_the_diff(tmp_path_factory, start, old, new, end):
    before, after = start + old + end, start + new + end
    folder = tmp_path_factory.getbasetemp()
    (folder / "patched").write_text(before)

    if before != after:
        diff = diffs.unified("a/patched", before, after)
        subprocess.run(["git", "apply"], input=diff.encode(), cwd=folder, check=True)

    assert (folder / "patched").read_text() == after
