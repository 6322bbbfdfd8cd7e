import os
import shutil

import pytest

from byway.runtime.symbols import build, index, lookup, parser
from tests.harness import until
from tests.projects import Project

SCRIPT = """export const LIMIT = 3, go = () => { const local = 1; };
class Box { open() {} shut = () => {} }
function* walk() {}
"""
IN_SCRIPT = (
    "variable LIMIT, function go, class Box, method Box.open, method Box.shut, function walk"
)
SOURCES = {
    "a.py": (
        "LIMIT = 3\nclass Box:\n    async def open(self):\n        local = 1\ndef счёт(): ...\n"
        "type Pair[T] = tuple[T, T]\n",
        "variable LIMIT, class Box, function Box.open, function счёт, type Pair",
    ),
    "a.rs": (
        "struct Box<T>(T); impl<T> Box<T> { fn open() {} } trait Lid { fn shut(); }\n"
        "enum Side { Top } const LIMIT: u8 = 3; macro_rules! pack { () => {} } mod util {}",
        "struct Box, function Box.open, trait Lid, function Lid.shut, enum Side, "
        "constant Side.Top, constant LIMIT, macro pack, module util",
    ),
    "a.go": (
        "package a\ntype Box[T any] struct{}\nfunc (b *Box[T]) Open() {}\nfunc New(){var x int}\n"
        "const A, B = 1, 2\nvar (\n C = 3\n)\ntype Lid interface{ Shut() }\n",
        "type Box, method Box.Open, function New, constant A, constant B, variable C, type Lid, "
        "method Lid.Shut",
    ),
    "a.js": (SCRIPT + "exports.run = function () {}", IN_SCRIPT + ", function run"),
    "a.ts": (
        SCRIPT + "interface Lid { shut(): void } type Id = string; enum Side { Top }",
        IN_SCRIPT + ", interface Lid, method Lid.shut, type Id, enum Side",
    ),
    "a.tsx": ("export const View = () => <p>hi</p>;", "function View"),
    "A.JAVA": (
        "class Box { int size; Box() {} void open() {} enum Side { TOP } } record Lid(int a) {}",
        "class Box, variable Box.size, method Box.Box, method Box.open, enum Box.Side, "
        "constant Side.TOP, class Lid",
    ),
    "a.c": (
        "#define LIMIT 3\ntypedef struct box { int a; } Box;\nint declared(void);\n"
        "static char *name(struct box *b) { return 0; }\nenum side { TOP };\nint count = 0;\n",
        "macro LIMIT, struct box, type Box, function name, enum side, constant side.TOP, "
        "variable count",
    ),
}
BOX = "class Box:\n    def open(self):\n        pass\n\ndef open(path): ...\n"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path).commit({"box.py": BOX, ".gitignore": "out/\n"})


def refresh(project, progress=lambda *_: None):
    return build.refresh(str(project.root), project.env, shutil.which("git"), progress)


def find(project, name):
    return lookup.definitions(str(project.root), name, project.env)


@pytest.mark.parametrize("name", SOURCES)
def test_each_language_gives_its_definitions(name):
    source, expected = SOURCES[name]

    found = parser.symbols(source, parser.language_of(name))

    assert ", ".join(f"{symbol.kind} {symbol.full_name}" for symbol in found) == expected


@pytest.mark.parametrize("indexed", [False, True])
def test_a_lookup_gives_place_kind_and_code_and_is_never_stale(project, indexed):
    project.write({"out/box.py": BOX, "gone.py": "def vanished(): ..."})
    if indexed:
        refresh(project)
    method = "box.py:2-3: function Box.open: def open(self):"
    assert find(project, "open") == f"{method}\nbox.py:5-5: function open: def open(path): ..."
    assert find(project, "Box::open()") == method

    before = os.stat(project.root / "box.py")
    project.write({"box.py": BOX.replace("Box", "Bag"), "new.go": "package a\nfunc Bag() {}"})
    os.utime(project.root / "box.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    (project.root / "gone.py").unlink()

    assert [line.split(":")[0] for line in find(project, "Bag").split("\n")] == ["box.py", "new.go"]
    assert find(project, "Box").startswith("No definition")
    assert find(project, "vanished").startswith("No definition")


def test_a_refresh_reads_only_what_changed_and_shows_progress(project):
    project.write({f"m{n}.py": f"def f{n}(): ..." for n in range(30)})
    shown = []
    assert refresh(project, lambda *step: shown.append(step)) == build.Built(31, 33, 31)
    assert shown == [(0, 31), (10, 31), (20, 31), (30, 31), (31, 31)]
    until(lambda: refresh(project).read == 0)

    project.write({"m1.py": "def g(): ...\ndef h(): ..."})
    (project.root / "m2.py").unlink()

    assert refresh(project) == build.Built(30, 33, 1)


@pytest.mark.parametrize(
    "saved",
    [
        BOX.replace("\n", "\r\n").encode("utf-8-sig"),
        BOX.replace("\n", "\r").encode(),
        BOX.encode("utf-16"),
        (BOX + "# café\n").encode("latin-1"),
        (BOX + "def broken(:\n").encode(),
    ],
)
def test_a_source_file_is_read_however_it_was_saved(project, saved):
    refresh(project.write({"box.py": saved}))

    assert find(project, "Box.open") == "box.py:2-3: function Box.open: def open(self):"


def test_links_pipes_huge_files_and_a_damaged_index_do_no_harm(project, tmp_path):
    outside = Project(tmp_path, "outside").write({"s.py": "def secret(): ..."})
    project.commit({"lib/s.py": "", "pipe.py": "", "huge.py": ""})
    shutil.rmtree(project.root / "lib")
    (project.root / "lib").symlink_to(outside.root)
    (project.root / "link.py").symlink_to(outside.root / "s.py")
    (project.root / "pipe.py").unlink()
    os.mkfifo(project.root / "pipe.py")
    os.truncate(project.root / "huge.py", 1 << 36)
    assert refresh(project).files == 1

    with open(index.file_for(project.env, str(project.root)), "r+b") as stored:
        stored.truncate(20)

    assert find(project, "Box").startswith("box.py:1-3")
    assert refresh(project) == build.Built(1, 3, 1)
