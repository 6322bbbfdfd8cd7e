from byway.actors.hub.sessions import LiveSession, Sessions
from byway.actors.hub.supervisor import Child
from byway.runtime.protocol.internal import Spawn, WindDown

SESSION = "0123456789ab"


class NoProcesses:
    """A supervisor that only counts."""

    def __init__(self):
        self.children = {}

    def start(self, order):
        return Child(order, b"", None)

    def tell(self, child, _sender, _payload):
        child.told += 1


def test_a_restarted_main_is_not_idle_because_its_predecessor_was():
    sessions = Sessions(NoProcesses())
    sessions.live[SESSION] = LiveSession(idle_at=2)

    main = sessions.ensure(Spawn("main-thread", SESSION), restarted=True)
    sessions.tell(main, WindDown())

    assert (main.told, sessions.is_idle(SESSION)) == (2, False)
