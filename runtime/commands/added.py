"""Slash commands that plugins add. Each is a prompt."""

from byway.runtime.config.layers import Config
from byway.runtime.wire import Value


class AddedCommand(Value, frozen=True):
    """A prompt with a name."""

    description: str
    template: str

    def prompt(self, argument: str) -> str:
        return self.template.replace("$ARGUMENTS", argument)


def commands(config: Config) -> dict[str, AddedCommand]:
    return {}
