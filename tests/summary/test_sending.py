"""The summary reaches people without waking them, and says when it did not."""

from uuid import UUID

from shadowscore.integrations.channels import summaries
from shadowscore.integrations.channels.settings import ChannelSettings
from tests.doubles.http import Reply

CHANNELS = """
[[alerts.channels]]
name = "ours"
kind = "webhook"
url_env = "HOOK"
secret_env = "KEY"
[[alerts.channels]]
name = "pager"
url_env = "PAGER"
min_severity = "warning"
[[alerts.channels]]
name = "urgent"
url_env = "CHAT"
min_severity = "critical"
"""


def test_it_pages_nobody_and_a_summary_that_was_not_sent_is_an_error(project, receiver):
    project.settings(CHANNELS)
    project.env |= {
        "HOOK": receiver.url,
        "KEY": "a passphrase",
        "PAGER": f"{receiver.url.replace('http', 'goalert')}/{UUID(int=1)}",
        "CHAT": receiver.url.replace("http", "json"),
    }
    finished = project("summary", "--send", "--json")
    assert [one["sent"] for one in finished.json["channels"]] == [True, False, False]
    assert "pager: skipped, as it is a pager" in finished.err
    (body,) = (one.json for one in receiver.requests)
    assert [body[k] for k in ("version", "type", "severity", "notices")] == [1, "summary", None, []]
    assert body["text"].startswith("The ledger has no scores yet.")
    assert body["summary"]["until"] == finished.json["until"]
    assert "not sent" in project("summary", "--send", "--channel", "pager", code=2).err
    receiver.fault = lambda _: Reply(500, {})
    assert "ours: The channel ours answered 500" in project("summary", "--send", code=3).err


async def test_a_long_summary_arrives_whole_in_parts_that_mention_nobody(receiver):
    lines = [f"- line {number} @everyone {'x' * 80}" for number in range(70)]
    channel = ChannelSettings(name="chat", url_env="URL")
    env = {"URL": receiver.url.replace("http", "json")}
    await summaries.send([channel], env, "Week", "\n".join(lines), {})
    sent = [one.json for one in receiver.requests]
    assert [one["title"] for one in sent] == ["Week (1/3)", "Week (2/3)", "Week (3/3)"]
    assert max(len(one["message"]) for one in sent) < 3000
    whole = "\n".join(one["message"] for one in sent)
    assert "@everyone" not in whole
    assert whole.replace("\N{ZERO WIDTH SPACE}", "").splitlines() == lines
