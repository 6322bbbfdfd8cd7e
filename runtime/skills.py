"""Skills: folders whose SKILL.md a model reads when a task calls for it."""

import os
from collections.abc import Iterator

from byway.runtime import guidance, paths, plugins, workspace
from byway.runtime.config.layers import Config
from byway.runtime.i18n import say
from byway.runtime.wire import Value

FILE_NAMES = ("SKILL.md", "skill.md", "Skill.md", "SKILL.MD")
HEAD_BYTES = 16 << 10
MAX_SKILLS = 500
MAX_NAME = 64
MAX_DESCRIPTION = 1_024


class Skill(Value, frozen=True):
    """What the model is told of a skill."""

    name: str
    description: str
    path: str
    enabled: bool


class Found(Value, frozen=True):
    """The skills by name, and why any were passed over."""

    skills: dict[str, Skill]
    problems: tuple[str, ...]


def _shelves(config: Config) -> Iterator[str]:
    """Yield the folders that hold skills, strongest first."""
    for folder in reversed(workspace.lineage(config.cwd)):
        yield os.path.join(folder, ".byway", "skills")
        yield os.path.join(folder, ".agents", "skills")
    yield os.path.join(paths.config_dir(config.env), "skills")
    yield os.path.join(paths.home(config.env), ".agents", "skills")
    for plugin in plugins.installed().values():
        yield os.path.join(plugin, "skills")


def files_in(shelf: str) -> list[str]:
    try:
        names = sorted(os.listdir(shelf))[: 2 * MAX_SKILLS]
    except OSError:
        return []
    return list(filter(None, (guidance.find(os.path.join(shelf, n), FILE_NAMES) for n in names)))


def find(config: Config) -> Found:
    skills: dict[str, Skill] = {}
    problems = []
    for shelf in _shelves(config):
        for path in files_in(shelf):
            try:
                skill = _read(path, config)
            except guidance.Unreadable as error:
                problems.append(str(error))
                continue
            if len(skills) == MAX_SKILLS and skill.name not in skills:
                problems.append(say("skill.too_many", limit=MAX_SKILLS, path=shelf))
                break
            skills.setdefault(skill.name, skill)
    return Found(dict(sorted(skills.items())), tuple(problems))


def _read(path: str, config: Config) -> Skill:
    head = guidance.read(path, config.env, HEAD_BYTES)
    fields, _body = guidance.split(head.text)
    if not fields.get("description"):
        raise guidance.Unreadable(say("skill.no_description", path=path))
    name = plain(fields.get("name") or os.path.basename(os.path.dirname(path)))
    enabled = name not in map(plain, config.settings.disabled_skills)
    return Skill(name, fields["description"][:MAX_DESCRIPTION], head.path, enabled)


def plain(name: str) -> str:
    """Spell a name as one word, which a command can take."""
    return "-".join(name.partition(" #")[0].lower().split())[:MAX_NAME]
