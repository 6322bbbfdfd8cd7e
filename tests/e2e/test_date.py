from datetime import UTC, datetime, timedelta

from tests.harness import messages


def test_the_model_knows_the_date_and_a_new_day_leaves_the_prefix_alone(byway, model):
    def ask_in_zone(hours, *flags):
        byway.ok("exec", *flags, "what day is it?", env={"TZ": f"ZONE{-hours:+}"})
        byway.ok("daemon", "stop")
        return f"Today is {(now + timedelta(hours=hours)).date()}."

    now = datetime.now(UTC)
    noon = (12 - now.hour) % 24
    one_day, next_day = ask_in_zone(noon - 24), ask_in_zone(noon, "--continue")

    first, second = model.requests
    assert one_day in first.json["messages"][0]["content"]
    assert second.json["messages"][0] == first.json["messages"][0]
    assert next_day in str(messages(second))
