"""A real terminal for tests: a tmux server of its own, with one window."""

import os
import shlex
import subprocess
import tempfile

from tests.harness import BYWAY, until

READY = "Byway 0."  # The banner. The session is attached once it shows.
SIDE_LINE = "Side from main thread"
EXITED = "[exit "


class Terminal:
    """`Terminal(byway, "--continue")` runs Byway there. With `command`, it runs that instead."""

    def __init__(self, byway, *arguments, command=None, env=None, size=(100, 30), wait=READY):
        self._socket = tempfile.mktemp(prefix="tmux-", dir=byway.root)
        self._env = byway.env | {"SHELL": "/bin/sh"} | (env or {})
        self._pid_file = self._socket + ".pid"
        program = shlex.join(["sh", "-c", 'echo $$ >"$0"; exec "$@"', self._pid_file, BYWAY])
        command = command or f'{program} {shlex.join(arguments)}; echo "{EXITED}$?]"; exec sh'
        options = "set -g status off; set -g history-limit 50000; set -g escape-time 0"
        self.tmux(
            *options.replace(";", " ;").split(),
            *(";", "new-session", "-d", "-x", size[0], "-y", size[1], "-c", byway.project, command),
        )
        if wait:
            try:
                self.wait_for(wait)
            except BaseException:
                self.close()
                raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def tmux(self, *arguments, data=None, check=True):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self._socket, *map(str, arguments)]
        done = subprocess.run(command, env=self._env, input=data, capture_output=True, check=False)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout.decode()

    def close(self):
        self.tmux("kill-server", check=False)

    @property
    def pid(self):
        with open(self._pid_file) as file:
            return int(file.read())

    def type(self, text):
        """Send text, or any bytes, exactly as given."""
        self.paste(text, bracketed=False, flags="-r")

    def press(self, *keys):
        """Press keys by tmux's names: Enter, Escape, Up, C-c, M-Up, PPage."""
        self.tmux("send-keys", *keys)

    def send(self, line):
        """Type a line, see it echoed, and press Enter."""
        self.type(line)
        until(lambda: self.draft().endswith(line.rstrip()[-12:]), self._failure(line))
        before = self._still_rows()
        self.press("Enter")
        # Text that is read together with the Enter would make it a line break in a paste.
        until(lambda: self._still_rows() != before, self._failure("Enter to be taken"))

    def _still_rows(self):
        return [row for row in self.screen().split("\n") if "Esc to interrupt" not in row]

    def paste(self, text, *, bracketed=True, flags=""):
        options = [flag for flag in ("-p" * bracketed, flags) if flag]
        self.tmux("load-buffer", "-", ";", "paste-buffer", "-d", *options, data=text.encode())

    def resize(self, columns, rows):
        """Resize, and wait until the program is told. tmux puts that off for up to 250 ms."""
        self.tmux("resize-window", "-x", columns, "-y", rows)
        device = os.open(self.value("pane_tty"), os.O_RDONLY | os.O_NOCTTY)
        try:
            until(lambda: os.get_terminal_size(device) == (columns, rows), "the new size")
        finally:
            os.close(device)

    def _between_frames(self, *arguments):
        """Run a tmux command while no frame is half drawn. Wrapping is off during each frame."""

        def look():
            shown = self.tmux("display-message", "-p", "#{wrap_flag}", ";", *arguments)
            wraps, _, output = shown.partition("\n")
            return [output] if wraps == "1" else None

        return until(look, "the end of a frame")[0]

    def screen(self, *, colour=False):
        return self._between_frames("capture-pane", "-p", *["-e"] * colour).rstrip("\n")

    def scrollback(self, *, colour=False):
        """Return all that has scrolled off, followed by the screen."""
        return self._between_frames("capture-pane", "-p", "-S", "-", *["-e"] * colour).rstrip("\n")

    def value(self, name):
        """Return one of tmux's facts about the window, such as alternate_on."""
        return self._between_frames("display-message", "-p", f"#{{{name}}}").strip()

    def draft(self):
        """Return the input's row, up to the cursor and without its mark."""
        shown = self._between_frames(
            "display-message", "-p", "#{cursor_y} #{cursor_x}", ";", "capture-pane", "-p"
        )
        place, *rows = shown.split("\n")
        row, column = map(int, place.split())
        return rows[row][2:].rstrip() if column > 2 else ""

    def wait_for(self, *texts):
        """Wait until the screen shows all of the texts, and return it."""
        return self.wait_until(lambda screen: all(text in screen for text in texts), texts)

    def wait_for_no(self, text):
        return self.wait_until(lambda screen: text not in screen, f"no {text}")

    def wait_for_draft(self, text):
        until(lambda: self.draft() == text, self._failure(f"the draft {text!r}"))

    def wait_until(self, test, what="a screen"):
        def look():
            screen = self.screen()
            assert "Traceback" not in screen, self.scrollback()
            return [screen] if test(screen) else None

        return until(look, self._failure(what))[0]

    def _failure(self, what):
        return lambda: f"{what} on this screen:\n{self.screen()}"
