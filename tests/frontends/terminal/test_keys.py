"""Bytes to keys, keys to a draft, and the keymap."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from byway.frontends.terminal import editor, ink
from byway.frontends.terminal.history import History
from byway.frontends.terminal.keyboard import Keyboard
from byway.runtime.keys import Keymap

KEYS = [chr(code) for code in range(1, 127)] + ["я", "日", "\x7f", "\x1b[A", "\x1b[B", "\x1b[1;2D"]
KEYS += [f"\x1b{letter}" for letter in "bdfy.#/\\*<>3"]


def read(*bursts):
    keyboard = Keyboard()
    bursts = (burst if isinstance(burst, bytes) else burst.encode() for burst in bursts)
    return [key.text or key.name for burst in bursts for key in keyboard.keys(burst)]


@pytest.mark.parametrize(
    ("bursts", "keys"),
    [
        (["hi\r"], ["h", "i", "enter"]),
        (["a\r\nb\r\n"], ["a\nb\n"]),
        (["\x1b[200~a\r", "b\rc", "\x1b[201~\r"], ["a\nb\nc", "enter"]),
        (["\x1b[200~a\x1b[31m\x03b\x1b[201~"], ["ab"]),
        (["\x1b\x1b"], ["esc", "esc"]),
        (["\x1b", "y"], ["esc", "y"]),
        (["\x1by", "\x1b\r", "\x1b[1;3A"], ["alt+y", "alt+enter", "alt+up"]),
        (["\x1b[1089::99;5u", "\x1b[99;5u", "\x1b[27;5;99~"], ["ctrl+c"] * 3),
        (["\x1b[13;2u", "\x1b[27;2;13~"], ["ctrl+j"] * 2),
        (["\x1b[I\x1b[?62;22c\x1b[12;1R"], []),
        (["\x1b[<64;10;5M"], ["wheel up"]),
        ([b"\xd1", b"\x8f"], ["я"]),
    ],
)
def test_bytes_become_keys(bursts, keys):
    assert read(*bursts) == keys


@pytest.mark.parametrize("keymap", ["emacs", "vi"])
@settings(max_examples=40)
@given(typed=st.lists(st.sampled_from(KEYS), min_size=20, max_size=60))
def test_any_keys_leave_the_cursor_inside_a_frame_that_fits(keymap, typed):
    async def press_all():
        editor.use_keymap(keymap)
        draft, keyboard = editor.Editor(), Keyboard()
        draft.put("first line\nвторая 日本語 line that is long\n\tlast")
        for burst in typed:
            for key in keyboard.keys(burst.encode()):
                draft.press(key)
            rows, (row, column) = draft.frame("› ", "", 15, 3)
            assert 0 <= row < len(rows) <= 3
            assert max(column, *map(ink.width_of, rows)) <= 15

    asyncio.run(press_all())
    editor.use_keymap("emacs")


@pytest.mark.parametrize(("operator", "left"), [("d", "two!"), ("y", "one two!")])
def test_a_named_register_leaves_the_vi_keys_working(operator, left):
    async def press_all():
        editor.use_keymap("vi")
        draft, keyboard = editor.Editor(), Keyboard()
        draft.put("one two")
        for burst in f'\x1b0"a{operator}wA!':
            for key in keyboard.keys(burst.encode()):
                draft.press(key)
        editor.use_keymap("emacs")
        return draft.text

    assert asyncio.run(press_all()) == left


def test_history_is_private_shared_and_survives_a_damaged_line(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    file = tmp_path / "byway/history.jsonl"
    for text in ("one", "два\nlines", "one"):
        history = History()
        history.add(text)
        history.save()
        file.write_bytes(file.read_bytes() + b'"torn\r\n\n')

    assert History().entries == ["два\nlines", "one"]
    assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("spelling", ["ctrl+t", "Ctrl+T", "c-t", "Control-T", [" ctrl-t "]])
def test_a_key_may_be_spelled_in_the_usual_ways(spelling):
    keymap = Keymap({"side": spelling})

    assert (keymap.keys("side"), keymap.problems) == (["ctrl+t"], [])


@pytest.mark.parametrize(
    "chosen",
    [{"side": "x"}, {"side": 3}, {"side": []}, {"side": "esc"}, {"sied": "f2"}, {"side": "ctrl+m"}],
)
def test_a_wrong_binding_is_explained_and_the_default_stays(chosen):
    keymap = Keymap(chosen)

    assert (keymap.keys("side"), len(keymap.problems)) == (["ctrl+s"], 1)


def test_some_key_always_sends():
    assert Keymap({"newline": "enter"}).keys("send") == ["enter"]
    assert Keymap({"newline": "enter", "send": "alt+enter"}).keys("send") == ["alt+enter"]
