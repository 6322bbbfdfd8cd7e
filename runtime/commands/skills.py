"""/skills. Skills are read afresh for every turn, so `reload` only has to show them."""

from byway.runtime import paths, shipped, skills
from byway.runtime.commands import words
from byway.runtime.commands.invocation import Invocation
from byway.runtime.config import edit
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done

SHOWN_DESCRIPTION = 100
SETTING = "disabled_skills"


def run(call: Invocation) -> Done:
    verb, rest = words.verb_of(call.argument)
    found = skills.find(call.config)
    if verb in ("", "list", "reload") and not rest:
        return _show(call, found)
    if verb in ("enable", "disable"):
        if not rest:
            raise Misuse(say("skill.usage"))
        name = words.pick(skills.plain(rest), found.skills, "skill.unknown")
        return _switch(call, name, on=verb == "enable")
    skill = found.skills[words.pick(verb, found.skills, "skill.unknown")]
    prompt = shipped.prompt("skill_use", name=skill.name, path=skill.path, request=rest)
    return call.instruct(prompt)


def _show(call: Invocation, found: skills.Found) -> Done:
    rows = [
        (skill.name, say("skill.on" if skill.enabled else "skill.off"), _brief(skill.description))
        for skill in found.skills.values()
    ]
    nothing = say("skill.none", folder=paths.config_dir(call.config.env))
    text = f"{words.columns(rows)}\n\n{say('skill.usage')}" if rows else nothing
    return Done(text, warnings=found.problems)


def _brief(text: str) -> str:
    return text if len(text) <= SHOWN_DESCRIPTION else text[: SHOWN_DESCRIPTION - 1] + "…"


def _switch(call: Invocation, name: str, *, on: bool) -> Done:
    config, own = call.config, paths.config_file(call.config.env)
    deciding = [source for source, layer in config.layers.items() if SETTING in layer][-1]
    if deciding not in ("defaults", own):
        raise Refusal(say("skill.set_elsewhere", source=deciding))
    others = [each for each in config.settings.disabled_skills if skills.plain(each) != name]
    edit.save(config.env, (SETTING,), (others if on else [*others, name]) or None)
    return Done(say("skill.enabled" if on else "skill.disabled", name=name))
