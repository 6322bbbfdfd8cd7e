"""Byway must run on builds of Python other than the one that the tests use."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
# conda builds against an old C library, which leaves these out whatever the machine has.
NEEDS_NEW_LIBC = re.compile(r"setsid=|os\.(pidfd_open|memfd_create|copy_file_range)|pidfd_send")


def test_the_source_needs_no_new_c_library():
    folders = (ROOT / name for name in ("runtime", "actors", "frontends"))
    files = (file for folder in folders for file in folder.rglob("*.py"))

    assert [file.name for file in files if NEEDS_NEW_LIBC.search(file.read_text())] == []
