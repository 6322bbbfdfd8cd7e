from byway.runtime.conversation import events as ev
from byway.runtime.conversation import signals as sig
from byway.runtime.conversation.history import UserText
from byway.runtime.conversation.values import Call, Image, Prefix, Prompt, Usage
from tests.runtime.conversation.world import PREFIX, World, call


def working(*calls, **options):
    world = World(**options)
    world.say("go")
    world.reply("", *calls)
    return world


def test_the_model_is_called_after_the_last_result_with_results_in_call_order():
    world = working(call("a"), call("b"))

    world.finish("b")
    assert len(world.requests) == 1
    world.finish("a")

    assert [item.output for item in world.requests[1][2:]] == ["out a", "out b"]


def test_a_write_runs_alone_and_in_its_place():
    world = working(call("a"), call("b", "read_file"), call("w", "write_file"), call("c"))
    assert list(world.running) == ["a", "b"]

    world.finish("a")
    world.finish("b")
    assert list(world.running) == ["w"]

    world.finish("w")
    assert list(world.running) == ["c"]


def test_a_call_approved_during_a_pause_starts_only_afterwards():
    world = working(call("a"), approvals="always")
    world.pause(True)

    world.feed(sig.Decided(world.state.turn.approvals[0].id, "once"))
    assert world.running == {}

    world.pause(False)
    assert list(world.running) == ["a"]


def test_a_retry_waits_for_the_end_of_a_pause():
    world = World()
    world.say("go")
    world.pause(True)

    world.feed(sig.ModelFailed("overloaded", retry=True))
    world.feed(sig.Waited())
    assert len(world.requests) == 1

    world.pause(False)
    assert world.requests[1] == world.requests[0]


def test_only_the_first_answer_to_an_approval_counts():
    world = working(call("a"), approvals="always")
    approval = world.state.turn.approvals[0].id

    world.feed(sig.Decided(approval, "deny", "not now"))
    world.feed(sig.Decided(approval, "once"))

    assert world.running == {}
    assert "not now" in world.requests[1][-1].output


def test_a_session_grant_covers_the_same_command_and_no_other():
    world = working(call("a", command="make"), approvals="always")
    world.feed(sig.Decided(world.state.turn.approvals[0].id, "session"))
    world.finish("a")

    world.reply("", call("b", command="make"), call("c", command="make clean"))

    assert list(world.running) == ["b"]
    assert [approval.call.id for approval in world.state.turn.approvals] == ["c"]


def test_broken_arguments_go_back_to_the_model():
    world = working(Call("a", "shell", '{"command": '))

    assert world.running == {}
    assert "not valid" in world.requests[1][-1].output


def test_after_a_crash_a_started_call_is_recalled_and_not_run():
    world = working(call("a"))

    world.crash()

    assert [effect.recall for effect in world.effects if isinstance(effect, sig.RunCall)] == [
        False,
        True,
    ]


def test_a_resent_message_runs_once():
    world = World()
    world.say("go")
    world.reply("done")

    world.say("go")

    assert len(world.requests) == 1


def test_a_changed_section_is_appended_and_the_prefix_stays():
    world = World()
    world.say("one")
    world.reply("ok")
    world.prefix = Prefix("main", PREFIX.sections | {"mode": "Plan only."}, PREFIX.tools)

    world.say("two")

    assert world.state.ledger.prefix == PREFIX
    assert "Plan only." in world.requests[1][2].text
    assert world.requests[1][3] == UserText("two")


def test_a_model_that_repeats_itself_is_stopped():
    world = World()
    world.say("go")
    while world.state.turn:
        world.reply("", call("a"))
        world.finish("a")

    assert len(world.requests) == 6
    assert world.recorded(ev.TurnEnded)[0].outcome == "failed"


def test_a_nearly_full_context_is_compacted_mid_turn_and_keeps_the_request():
    world = World(window=1000)
    world.say("rename the module")
    world.reply("", call("a"), tokens=900)
    world.finish("a")
    assert isinstance(world.effects[-1], sig.Summarise)

    world.feed(sig.Summarised("what happened", Usage(5, 0, 5)))

    [summary] = world.requests[1]
    assert "what happened" in summary.text
    assert "rename the module" in summary.text


def test_a_compaction_before_the_first_reply_keeps_the_attachments():
    world, picture = World(), Image("image/png", "AAAA")
    world.feed(ev.MessageQueued(Prompt("id", "see @a", expanded="see the file", images=(picture,))))

    world.feed(sig.ModelFailed("too long", overflow=True))
    world.feed(sig.Summarised("earlier", Usage()))

    [summary] = world.requests[1]
    assert (summary.text.endswith("see the file"), summary.images) == (True, (picture,))


def test_a_servers_smaller_window_wins_over_the_configured_one():
    world = World(window=100_000)
    world.say("go")

    world.feed(sig.ModelFailed("too long", overflow=True, window=4096))

    assert world.state.window == 4096
