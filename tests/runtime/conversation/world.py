"""Everything around the engine, simulated: it answers effects only when a test says so."""

import json

from byway.runtime.conversation import engine
from byway.runtime.conversation import events as ev
from byway.runtime.conversation import signals as sig
from byway.runtime.conversation.fold import fold_all
from byway.runtime.conversation.history import History
from byway.runtime.conversation.state import State
from byway.runtime.conversation.values import Call, Prefix, Prompt, Rights, Setup, Tool, Usage

THREAD = "0123456789ab"
TOOLS = (
    Tool("shell", "", {}, "command"),
    Tool("read_file", "", {}, "read"),
    Tool("write_file", "", {}, "write"),
)
PREFIX = Prefix("main", {"role": "Be useful."}, TOOLS)
STARTS = (sig.Prepare, sig.CallModel, sig.Summarise, sig.RunCall)


def call(call_id, name="shell", **arguments):
    return Call(call_id, name, json.dumps(arguments or {"command": call_id}))


class World:
    def __init__(self, approvals="on-request", window=0):
        self.setup = Setup(
            "/project", "p/m", "", window, rights=Rights("workspace-write", approvals)
        )
        self.state = State(THREAD, confinement="bubblewrap")
        self.events, self.effects, self.requests = [], [], []
        self.history = History()
        self.running = {}
        self.prefix = PREFIX

    def feed(self, happened):
        self.state, effects = engine.step(self.state, happened, 0.0)
        answers = []
        for effect in effects:
            if isinstance(effect, ev.Event):
                self.events.append(effect)
                self.history.add(effect)
                continue
            self.effects.append(effect)
            match effect:
                case sig.Prepare(prompt):
                    answers.append(sig.Prepared(prompt.id, self.setup, self.prefix))
                case sig.Describe(key):
                    answers.append(sig.Described(key, "detail"))
                case sig.Settle():
                    answers.append(sig.Waited())
                case sig.CallModel():
                    self.requests.append(list(self.history.items))
                case sig.RunCall(key, running):
                    self.running[running.id] = key
                case sig.CancelCalls():
                    self.running.clear()
        for answer in answers:
            self.feed(answer)

    def say(self, text):
        self.feed(ev.MessageQueued(Prompt(text, text)))

    def reply(self, text="", *calls, tokens=10):
        self.feed(ev.ReplyFinished(text, calls, usage=Usage(tokens, 0, 1)))

    def finish(self, call_id, output=None):
        self.feed(sig.Returned(self.running.pop(call_id), sig.Result(output or f"out {call_id}")))

    def pause(self, on):
        self.feed(sig.Held("side", on))

    def crash(self):
        self.state = fold_all(State(THREAD, confinement="bubblewrap"), self.events)
        self.history = History(self.events)
        self.feed(sig.Revived())

    def recorded(self, kind):
        return [event for event in self.events if isinstance(event, kind)]
