"""The demo's settings, as a user would write them."""

import json

THUMBS = "thumbs"

CHECKS = """\
[sampling]
rate = 0.05

[drift]
window = "1h"
baseline = "7d"
segments = ["name", "release", "metadata.plan"]

[evaluators.overlap]
[evaluators.figures]
[evaluators.obligations]

[evaluators.tool_allowlist]
allowed = ["search_manual", "propose_job", "create_job"]

[evaluators.tool_approval]
tools = ["create_job"]
"""

GATE = """
[gate]
metrics = ["passed", "figures", "obligations"]
"""

_REST = f"""
[evaluators.tool_order]
on = "session"
order = ["propose_job", "create_job"]
rate = 0.01

# A canary has little traffic, so more of it is sampled.
[[sampling.rules]]
releases = ["2.4.0"]
rate = 0.2

[feedback]
scores = ["{THUMBS}"]

[source]
kind = "file"
path = "generated"
poll = "1s"
settle = "0s"

[phoenix]
spans = "flagged"
{GATE}"""

_ON_ALL_TRAFFIC = """\
rate = 1

[[alerts.floors]]
score = "tool_approval"
at_least = 1
"""

PAST = CHECKS + _REST
"""For the two weeks. Checking every one of their traces would take minutes."""

PRESENT = CHECKS + _ON_ALL_TRAFFIC + _REST


def judge(model: str | None) -> str:
    if model is None:
        return ""
    table = f"model = {json.dumps(model, ensure_ascii=False)}\ndaily_calls = 300\nconcurrency = 4"
    return f"\n[evaluators.support]\n\n[judge]\n{table}\n"
