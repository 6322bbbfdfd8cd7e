"""Nothing that a person reads may be missing in either language."""

import ast
import re
import string
import tomllib
from pathlib import Path

import pytest

from byway.runtime import i18n

ROOT = Path(__file__).parents[2]
PLURAL_FORMS = {"en": {"one", "other"}, "ru": {"one", "few", "many"}}


def catalogue(locale):
    return {
        f"{file.stem}.{name}": entry
        for file in (ROOT / "configs/locales" / locale).glob("*.toml")
        for name, entry in tomllib.loads(file.read_text()).items()
    }


def placeholders(entry):
    texts = entry.values() if isinstance(entry, dict) else [entry]
    fields = (field for text in texts for _, field, _, _ in string.Formatter().parse(text))
    return {re.split(r"[.\[]", field)[0] for field in fields if field}


def patterns(node):
    """Return a regular expression for each key that an argument of `say` spells out."""
    match node:
        case ast.Constant(value):
            return [re.escape(value)]
        case ast.IfExp(_, body, other):
            return patterns(body) + patterns(other)
        case ast.JoinedStr(parts):
            return ["".join(next(iter(patterns(part)), ".*") for part in parts)]
    return []


def calls_of_say():
    for folder in ("runtime", "actors", "frontends"):
        for file in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_text())):
                if isinstance(node, ast.Call) and re.search(r"\bsay\Z", ast.unparse(node.func)):
                    yield f"{file.relative_to(ROOT)}:{node.lineno}", node


def test_both_languages_have_the_same_keys_and_placeholders():
    english, russian = (
        {key: placeholders(entry) - {"count"} for key, entry in catalogue(locale).items()}
        for locale in i18n.LOCALES
    )
    assert russian == english


@pytest.mark.parametrize("locale", i18n.LOCALES)
def test_plurals_have_every_form_of_their_language(locale):
    tables = {key: entry for key, entry in catalogue(locale).items() if isinstance(entry, dict)}
    assert {key: set(entry) for key, entry in tables.items()} == dict.fromkeys(
        tables, PLURAL_FORMS[locale]
    )


@pytest.mark.parametrize("locale", i18n.LOCALES)
def test_every_key_in_the_source_exists_and_is_given_its_values(locale):
    entries, faults = catalogue(locale), []
    for place, call in calls_of_say():
        given = {keyword.arg for keyword in call.keywords}
        for pattern in patterns(call.args[0]):
            found = list(filter(re.compile(pattern).fullmatch, entries))
            if not found:
                faults.append(f"{place}: no {pattern}")
            elif ".*" not in pattern and None not in given:
                entry = entries[found[0]]
                needed = placeholders(entry) | ({"count"} if isinstance(entry, dict) else set())
                faults += [f"{place}: {found[0]} needs {name}" for name in needed - given]
    assert faults == []


def test_russian_plurals_follow_the_last_digits():
    i18n.use("ru")
    try:
        said = [i18n.say("terminal.files", count=count) for count in (1, 2, 5, 11, 21, 104, 112)]
    finally:
        i18n.use("en")
    assert ", ".join(said) == "1 файл, 2 файла, 5 файлов, 11 файлов, 21 файл, 104 файла, 112 файлов"


def test_russian_numbers_have_spaces_and_a_decimal_comma():
    i18n.use("ru")
    try:
        said = i18n.say("status.context_used", used=5708), i18n.say("embedded.gigabytes", size=3.42)
    finally:
        i18n.use("en")
    assert said == ("5\N{NO-BREAK SPACE}708", "3,4 ГБ")
