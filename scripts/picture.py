"""Regenerate docs/side.svg: `.venv/bin/python -m scripts.picture`.

Byway runs in tmux, with its sandbox and real commands. Only the model's replies are scripted.
"""

import io
import subprocess
import tempfile
from pathlib import Path

from rich import box
from rich.console import Console
from rich.panel import Panel
from rich.table import Table
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from benchmarks.scripted_model import Calls, Gate, ScriptedModel, Shell
from benchmarks.scripted_model import Text as Reply
from tests.harness import Byway
from tests.terminal.driver import SIDE_LINE, Terminal

PICTURE = Path(__file__).parents[1] / "docs/side.svg"
CAPTURE = ("capture-pane", "-p", "-e", "-N")  # With colours, and with the spaces of a bar.
COLUMNS, ROWS = 62, 27
COLOURS = ["1d2027", "f07178", "98c379", "e5c07b", "61afef", "c792ea", "56b6c2", "d7dae0"]
# rich's own template draws a window frame and fetches a font.
TEMPLATE = """\
<svg viewBox="0 0 {terminal_width} {terminal_height}" xml:space="preserve"
     xmlns="http://www.w3.org/2000/svg">
<style>
text {{ font: {char_height}px "DejaVu Sans Mono", Menlo, Consolas, monospace; }}
{styles}
</style>
<defs>{lines}</defs>
<rect width="100%" height="100%" rx="10" fill="#1d2027"/>
{backgrounds}
{matrix}
</svg>
"""
COUNTER = """\
import threading


class Counter:
    def __init__(self):
        self.value = 0
        self.lock = threading.Lock()

    def add(self):
        self.value += 1
"""
CHECK = "from counter import Counter\n\nCounter().add()\nprint('1 check passed')\n"
ANSWER = """\
A **mutex** lets one thread at a time into a piece of code. The others wait until it is released.

```python
with lock:  # waits here if it is taken
    balance -= amount
```

- Hold it briefly.
- Always take several locks in the same order, or two threads can wait for each other for ever.
"""


def capture(byway: Byway, model: ScriptedModel) -> dict[str, str]:
    """Play the scene, and return its screens by caption."""
    byway.project = byway.home / "counter"
    byway.project.mkdir()
    byway.configure(provider="context_window = 32768")
    (byway.project / "counter.py").write_text(COUNTER)
    (byway.project / "check.py").write_text(CHECK)
    subprocess.run(["git", "init", "-q"], cwd=byway.project, env=byway.env, check=True)
    old, new = "self.value += 1", "with self.lock:\n            self.value += 1"
    model.steps += [
        Calls(("read_file", {"path": "counter.py"}), ("search", {"pattern": "Counter"})),
        Calls(("edit_file", {"path": "counter.py", "old": old, "new": new})),
        held := Gate(Shell("python3 -B check.py")),
        Reply(ANSWER),
        Reply("Fixed: `add` now holds the lock while it counts."),
    ]
    with Terminal(byway, size=(COLUMNS, ROWS)) as window:
        window.send("Fix the race in counter.py")
        model.wait(2)
        window.send("/side what is a mutex?")
        window.wait_for("for ever.", "main is paused")
        window.wait_for_no("Working")
        side = window.tmux(*CAPTURE)
        held.open()
        window.press("Escape")
        window.wait_for_no(SIDE_LINE)
        window.wait_for("Fixed", "1 file changed")
        main = window.tmux(*CAPTURE)
    return {"/side, in the middle of a task": side, "Esc: main goes on, with no trace of it": main}


def draw(screens: dict[str, str]) -> str:
    grid = Table.grid()
    grid.add_row(
        *(
            Panel(
                Text.from_ansi(screen, no_wrap=True),
                box.ROUNDED,
                title=caption,
                border_style="bright_black",
                width=COLUMNS + 4,
                height=ROWS + 2,
            )
            for caption, screen in screens.items()
        )
    )
    console = Console(file=io.StringIO(), record=True, width=(COLUMNS + 4) * len(screens))
    console.print(grid)
    palette = [tuple(bytes.fromhex(colour)) for colour in COLOURS]
    theme = TerminalTheme(palette[0], palette[-1], palette, [(140, 146, 160), *palette[1:]])
    return console.export_svg(theme=theme, code_format=TEMPLATE, unique_id="side")


def main() -> None:
    with ScriptedModel() as model:
        byway = Byway(Path(tempfile.mkdtemp(prefix="byway-picture-", dir="/var/tmp")), model)
        try:
            PICTURE.write_text(draw(capture(byway, model)))
        finally:
            byway.close()


if __name__ == "__main__":
    main()
