"""Everything that a person reads comes through `say`, from configs/locales/."""

from collections.abc import Mapping
from typing import Literal

from byway.runtime import paths, shipped

Locale = Literal["en", "ru"]
LOCALES: tuple[Locale, ...] = ("en", "ru")
RUSSIAN_MARKS = str.maketrans({",": "\N{NO-BREAK SPACE}", ".": ","})  # 5 708,5

_locale: Locale = "en"


def use(locale: Locale) -> None:
    """Choose the language of this process."""
    global _locale  # noqa: PLW0603
    _locale = locale


def current() -> Locale:
    return _locale


def locale_of(env: Mapping[str, str]) -> Locale:
    language = (env.get("LC_ALL") or env.get("LC_MESSAGES") or env.get("LANG", ""))[:2]
    return next((locale for locale in LOCALES if locale == language), "en")


def preferred(env: Mapping[str, str]) -> Locale:
    """Return the language for a frontend's own messages: the user file's, or the environment's."""
    try:
        with open(paths.config_file(env), encoding="utf-8-sig") as file:
            if "locale" in (text := file.read()):  # Few set it, and the parser is slow to import.
                import tomllib

                return LOCALES[LOCALES.index(tomllib.loads(text)["locale"])]
    except (OSError, ValueError, KeyError, RecursionError):
        pass  # The daemon reports what is wrong with the file.
    return locale_of(env)


def say(key: str, /, **values: object) -> str:
    """Look up "FILE.NAME". An entry with plural forms is chosen by the value `count`."""
    file, _, name = key.partition(".")
    entry: str | dict[str, str] = shipped.table(f"locales/{_locale}/{file}")[name]
    if isinstance(entry, dict):
        count = values["count"]
        assert isinstance(count, int)
        entry = entry[_plural_form(count)]
    if _locale == "ru" and ":" in entry:
        return _in_russian(entry, values)
    return entry.format_map(values)


def _in_russian(entry: str, values: Mapping[str, object]) -> str:
    import string  # An English start never pays for it.

    class Numbers(string.Formatter):
        def format_field(self, value: object, format_spec: str) -> str:
            text = format(value, format_spec)
            return text.translate(RUSSIAN_MARKS) if format_spec else text

    return Numbers().vformat(entry, (), values)


def _plural_form(count: int) -> str:
    if _locale == "en":
        return "one" if count == 1 else "other"
    if 11 <= count % 100 <= 14:
        return "many"
    return {1: "one", 2: "few", 3: "few", 4: "few"}.get(count % 10, "many")
