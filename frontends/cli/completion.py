"""`byway completion SHELL`. The scripts are made from the parser's table, so they cannot drift."""

import shlex

from byway.frontends.cli.options import Options
from byway.frontends.cli.parser import COMMANDS, COMMON, Arguments
from byway.runtime.i18n import say

NAMES = [name for name in COMMANDS if name]

BASH = """\
_byway() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD-1]}} name= words= at
    for ((at = 1; at < COMP_CWORD; at++)); do
        case ${{COMP_WORDS[at]}} in {names}) name=${{COMP_WORDS[at]}}; break ;; esac
    done
    case $before in
        --cd) compopt -o dirnames 2>/dev/null; COMPREPLY=(); return ;;
{values}
        *) case $name in
{commands}
        esac ;;
    esac
    COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -F _byway byway"""

ZSH = """\
#compdef byway
_byway() {{
    local name=${{words[(r)({names})]}} offered=
    case ${{words[CURRENT-1]}} in
        --cd) _files -/; return ;;
{values}
        *) case $name in
{commands}
        esac ;;
    esac
    compadd -- ${{=offered}}
}}
compdef _byway byway"""


def print_script(options: Options) -> int:
    if options.shell == "fish":
        print("\n".join(_fish()))
    else:
        print(_by_cases(BASH, "words") if options.shell == "bash" else _by_cases(ZSH, "offered"))
    return 0


def _options(name: str) -> Arguments:
    return {flag: how for flag, how in (COMMANDS[name][1] | COMMON).items() if flag[0] == "-"}


def _operands(name: str) -> list[str]:
    given = (how for argument, how in COMMANDS[name][1].items() if argument[0] != "-")
    return [choice for how in given for choice in how.get("choices", ())] if name else NAMES


def _by_cases(template: str, variable: str) -> str:
    def case(pattern: str, words: list[str]) -> str:
        return f"        {shlex.quote(pattern)}) {variable}={shlex.quote(' '.join(words))} ;;"

    every = {flag: how for name in COMMANDS for flag, how in _options(name).items()}
    values = (
        case(flag, list(how.get("choices", ())))
        for flag, how in every.items()
        if "action" not in how and flag != "--cd"
    )
    commands = (
        "    " + case(name, [*_operands(name), *_options(name), "--help", "--version"])
        for name in COMMANDS
    )
    names = "|".join(NAMES)
    return template.format(names=names, values="\n".join(values), commands="\n".join(commands))


def _fish() -> list[str]:
    lines = ["complete -c byway -f", "complete -c byway -l help", "complete -c byway -l version"]
    for name in COMMANDS:
        seen = "__fish_seen_subcommand_from"
        when = f"complete -c byway -n '{seen} {name}'"
        if not name:
            when = f"complete -c byway -n 'not {seen} {' '.join(NAMES)}'"
            lines += [f"{when} -a {n} -d {shlex.quote(say(f'cli.{n}'))}" for n in NAMES]
        elif operands := _operands(name):
            lines.append(f"{when} -a '{' '.join(operands)}'")
        for flag, how in _options(name).items():
            offered = "(__fish_complete_directories)" * (flag == "--cd")
            offered = offered or " ".join(how.get("choices", ()))
            value = "" if "action" in how else f" -x -a '{offered}'"
            described = shlex.quote(say(f"arguments.{flag[2:]}"))
            lines.append(f"{when} -l {flag[2:]}{value} -d {described}")
    return lines
