"""A thread's tool calls: sending each to its host, and noticing when that host dies."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from byway.runtime import addresses
from byway.runtime.conversation import permissions
from byway.runtime.conversation import signals as sig
from byway.runtime.conversation.history import note
from byway.runtime.conversation.values import Place
from byway.runtime.mcp import catalogue
from byway.runtime.protocol.internal import (
    CancelTools,
    Dismiss,
    PeerLost,
    RunTool,
    Spawn,
    ToolPrinted,
    ToolReturned,
)
from byway.runtime.protocol.replies import OutputStreamed
from byway.runtime.sandbox import launch, policy

if TYPE_CHECKING:
    from byway.actors.thread.thread import Thread

KEPT_OUTPUT = 8_000  # Characters of live output, for the result of a call that is cut short.
UNCONFINED = "unconfined"


class ToolCalls:
    """Carries out `RunCall` and `CancelCalls`."""

    def __init__(self, thread: "Thread") -> None:
        self.outputs: dict[str, str] = {}  # By key.
        self.own_places: dict[Place, Callable[[sig.RunCall], None]] = {}
        self.may_write: Callable[[], bool] = lambda: True
        self._thread = thread
        self._ready: list[sig.RunCall] = []
        self._out: dict[str, tuple[str, str]] = {}  # The host and the call's id, by key.
        self._hosts = set(thread.started.peers)
        self._policy: policy.Policy | None = None
        thread.on(ToolPrinted, self._printed)
        thread.on(ToolReturned, self._returned)
        thread.on(PeerLost, self._lost)

    def run(self, order: sig.RunCall) -> None:
        def ready() -> None:
            self._ready.append(order)
            self.dispatch()

        self._thread.journal.after(ready)

    def dispatch(self) -> None:
        """Send off the calls that are on disk. A pause or an interrupt may have come since."""
        while self._ready:
            state, order = self._thread.state, self._ready[0]
            if state.turn is None or state.turn.key(order.call.id) != order.key:
                del self._ready[0]
                continue
            must_wait = permissions.may_write(state, order.call) and not self.may_write()
            if not order.recall and (state.holds or must_wait):
                return
            del self._ready[0]
            with self._thread.failing_the_turn():
                self.own_places.get(order.place, self._send)(order)

    def cancel(self) -> None:
        self._out, self.outputs = {}, {}
        self.end_calls_of(self._thread.address, leftovers=False)

    def end_calls_of(self, owner: str, *, leftovers: bool) -> None:
        self._thread.send(addresses.tool_hosts(self._thread.session), CancelTools(owner, leftovers))

    def review_policy(self) -> None:
        """Look again at what the sandbox must guard, before the next confined call."""
        self._policy = None

    def warm_up(self) -> None:
        """Start the sandbox while the model thinks, because it needs an interpreter of its own."""
        state = self._thread.state
        if state.confinement == "bubblewrap" and state.ledger.setup.rights.sandbox != "off":
            self._host_for("sandbox")

    def release_sandboxes(self) -> None:
        """End the confined executors. Their /tmp is on disk, and the next turn warms one up."""
        for address in [host for host in self._hosts if addresses.is_executor(host)]:
            if not address.endswith(UNCONFINED):
                self._hosts.remove(address)
                self._thread.send(addresses.HUB, Dismiss(address))

    def _host_for(self, place: Place) -> str:
        """Return the address of the host for calls at this place, starting it if need be."""
        thread, config = self._thread, self._thread.turn_config()
        if place == "mcp":
            address = addresses.mcp_host(thread.session)
            return self._ensure(
                address, lambda: Spawn("mcp-host", address, catalogue.orders(config))
            )
        if place == "outside":
            address = addresses.executor(thread.session, UNCONFINED)
            return self._ensure(address, lambda: Spawn("tool-executor", address))
        setup = thread.state.ledger.setup
        rules = self._policy = self._policy or policy.policy_for(thread.session, setup, config)
        address = addresses.executor(thread.session, rules.digest)
        return self._ensure(
            address, lambda: Spawn("tool-executor", address, rules, launch.launcher(rules, config))
        )

    def _ensure(self, address: str, order: Callable[[], Spawn]) -> str:
        if address not in self._hosts:
            self._thread.send(addresses.HUB, order())
            self._hosts.add(address)
        return address

    def _send(self, order: sig.RunCall) -> None:
        thread, host = self._thread, self._host_for(order.place)
        tool = permissions.find_tool(thread.state, order.call)
        seen = thread.history.seen if tool and tool.effect == "write" else {}
        env = policy.command_environment(thread.turn_config())
        cwd = thread.state.ledger.setup.cwd
        self._out[order.key] = (host, order.call.id)
        thread.send(host, RunTool(order.key, order.call, cwd, env, seen, order.recall))

    def _printed(self, printed: ToolPrinted, host: str) -> None:
        if (out := self._out.get(printed.key)) and out[0] == host:
            kept = self.outputs.get(printed.key, "") + printed.text
            self.outputs[printed.key] = kept[-KEPT_OUTPUT:]
            self._thread.publish(OutputStreamed(out[1], printed.text))

    def _returned(self, returned: ToolReturned, host: str) -> None:
        if (out := self._out.get(returned.key)) and out[0] == host:
            if host.endswith(UNCONFINED):
                self.review_policy()  # It may have made a repository, or a credentials folder.
            self._finish(returned.key, returned.result)

    def _lost(self, lost: PeerLost, _sender: str) -> None:
        self._hosts.discard(lost.address)
        for key in [key for key, (host, _) in self._out.items() if host == lost.address]:
            output = f"{note('unknown')}\n{self.outputs.get(key, '')}".strip()
            self._finish(key, sig.Result(output, ok=False))

    def _finish(self, key: str, result: sig.Result) -> None:
        self._out.pop(key, None)
        self.outputs.pop(key, None)
        self._thread.feed(sig.Returned(key, result))
