"""Random orders of messages, replies, results, answers, interrupts, crashes and sides."""

import itertools

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from byway.runtime.conversation import events as ev
from byway.runtime.conversation import requests
from byway.runtime.conversation import signals as sig
from byway.runtime.conversation.fold import fold_all
from byway.runtime.conversation.history import History
from byway.runtime.conversation.state import State
from byway.runtime.conversation.values import Usage
from tests.runtime.conversation.world import STARTS, THREAD, World, call

TOOL_NAMES = ("shell", "read_file", "write_file", "no_such_tool")
PICK = st.integers(0, 3)
MOVE = st.one_of(
    st.tuples(st.just("say"), PICK),
    st.tuples(st.just("reply"), st.lists(st.sampled_from(TOOL_NAMES), max_size=3)),
    st.tuples(st.just("reply"), st.lists(st.sampled_from(TOOL_NAMES), min_size=1, max_size=3)),
    st.tuples(st.just("finish"), PICK),
    st.tuples(st.just("finish"), PICK),
    st.tuples(st.just("answer"), st.sampled_from(("once", "session", "deny"))),
    st.tuples(st.sampled_from(("interrupt", "fail", "stream", "side", "crash")), PICK),
)
MOVES = st.lists(MOVE, min_size=10, max_size=60)
POLICY = st.sampled_from(("on-request", "always"))


def input_for(world, number, move, choice):
    """Return what a move means just now, or None if it cannot happen."""
    turn = world.state.turn
    if move == "say":
        return lambda w: w.say(f"message {number}")
    if move == "interrupt" and turn:
        return lambda w: w.feed(sig.Stopped())
    if move == "finish" and world.running:
        call_id = list(world.running)[choice % len(world.running)]
        return lambda w: w.finish(call_id)
    if move == "answer" and turn and turn.approvals:
        return lambda w: w.feed(sig.Decided(w.state.turn.approvals[0].id, choice))
    if not requests.is_out(world.state):
        return None
    if move == "reply":
        calls = [call(f"{number}.{i}", name) for i, name in enumerate(choice)]
        return lambda w: w.reply(f"reply {number}", *calls)
    if move == "stream":
        return lambda w: w.feed(ev.ReplyProgressed("partial "))
    if move == "fail":
        return lambda w: (w.feed(sig.ModelFailed("down", retry=True)), w.feed(sig.Waited()))
    return None


def timeless(requests_made):
    """Drop event numbers, which a side's bill shifts and no request holds."""
    return [
        [replace(item, seq=0) if isinstance(item, ev.Event) else item for item in items]
        for items in requests_made
    ]


@settings(max_examples=150)
@given(MOVES, POLICY, st.sets(st.integers(0, 60)))
def test_mains_requests_do_not_depend_on_sides(moves, policy, during_a_side):
    plain, sided = World(policy), World(policy)
    for number, (move, choice) in enumerate(moves):
        if happen := input_for(plain, number, move, choice):
            happen(plain)
            if number in during_a_side:
                sided.pause(True)
                before = len(sided.effects)
                happen(sided)
                sided.feed(ev.TokensCharged(f"{THREAD}-s{number:08x}", Usage(500, 0, 50)))
                assert not any(isinstance(effect, STARTS) for effect in sided.effects[before:])
                sided.pause(False)
            else:
                happen(sided)

    assert timeless(sided.requests) == timeless(plain.requests)


@settings(max_examples=150)
@given(MOVES, POLICY)
def test_every_call_gets_one_result_and_history_only_grows(moves, policy):
    world = World(policy)
    for number, (move, choice) in enumerate(moves):
        if move == "side":
            world.pause(bool(choice % 2))
        elif move == "crash":
            world.crash()
        elif happen := input_for(world, number, move, choice):
            happen(world)
    world.pause(True)
    world.feed(sig.Stopped())

    asked = [c.id for reply in world.recorded(ev.ReplyFinished) for c in reply.calls]
    assert sorted(result.call.id for result in world.recorded(ev.ToolFinished)) == sorted(asked)
    run = [e.call.id for e in world.effects if isinstance(e, sig.RunCall) and not e.recall]
    assert len(run) == len(set(run))
    for earlier, later in itertools.pairwise(world.requests):
        assert later[: len(earlier)] == earlier
    for items in world.requests:
        for at, item in enumerate(items):
            if isinstance(item, ev.ReplyFinished):
                results = items[at + 1 : at + 1 + len(item.calls)]
                assert tuple(result.call for result in results) == item.calls
    replayed = fold_all(State(THREAD), world.events)
    assert (replayed.ledger, replayed.turn) == (world.state.ledger, world.state.turn)
    assert History(world.events).items == world.history.items
