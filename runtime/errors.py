"""Failures that a person can act on. They are shown as one message, never as a traceback."""

INTERRUPTED = 130  # An exit status, as shells report Ctrl+C.


class Refusal(Exception):
    """Byway will not or cannot do this. The text is already in the person's language."""

    exit_status = 1


class Misuse(Refusal):
    """The usage or the configuration is wrong."""

    exit_status = 2


def refusal(text: str, exit_status: int) -> Refusal:
    """Rebuild a refusal that has crossed a socket."""
    return Misuse(text) if exit_status == Misuse.exit_status else Refusal(text)
