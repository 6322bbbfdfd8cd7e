"""From settings to what a turn runs with."""

import os

from byway.runtime import paths
from byway.runtime.config.layers import Config
from byway.runtime.conversation.values import Rights, Setup
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.providers import target


def setup_for(
    config: Config, *, look_only: bool = False, refused_tools: tuple[str, ...] = ()
) -> Setup:
    settings = config.settings
    if not os.path.isdir(config.cwd):
        raise Misuse(say("session.no_folder", folder=config.cwd))
    model = target.resolve(config)
    look_only = look_only or settings.mode == "plan"
    read_only = look_only or _is_narrowed(config)
    rights = Rights(
        sandbox="read-only" if read_only else settings.sandbox,
        approvals=settings.approvals,
        network=settings.network or settings.sandbox == "off",
        writable_roots=() if look_only else _writable_roots(config),
        look_only=look_only,
        refused_tools=refused_tools,
    )
    return Setup(config.cwd, model.name, settings.effort, model.window, settings.mode, rights)


def warnings(config: Config) -> list[str]:
    """Say where a turn would get less than the settings ask for."""
    return [say("config.too_wide", folder=config.cwd)] if _is_narrowed(config) else []


def _is_narrowed(config: Config) -> bool:
    return config.settings.sandbox == "workspace-write" and is_too_wide(config)


def is_too_wide(config: Config) -> bool:
    """Whether writing the workspace would mean writing the home folder."""
    cwd, home = os.path.realpath(config.cwd), os.path.realpath(paths.home(config.env))
    return os.path.commonpath((cwd, home)) == cwd


def _writable_roots(config: Config) -> tuple[str, ...]:
    home = paths.home(config.env)
    roots = (home + r[1:] if r[:2] in ("~", "~/") else r for r in config.settings.writable_roots)
    return tuple(os.path.normpath(os.path.join(config.cwd, root)) for root in roots)
