"""Both judges through a real OpenAI-compatible server. This proves the protocol, not accuracy.

Set SHADOWSCORE_TEST_JUDGE_URL to a server on this machine; docs/judges.md says how to start one.
"""

import os

import pytest

from tests.scorer.test_judges import CASE

URL = os.environ.get("SHADOWSCORE_TEST_JUDGE_URL")


@pytest.mark.skipif(not URL, reason="SHADOWSCORE_TEST_JUDGE_URL is not set")
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", ["support", "rubric"])
def test_a_real_server_takes_the_request_and_its_reply_is_read(project, name):
    project.env |= {"OPENAI_BASE_URL": URL, "OPENAI_API_KEY": "none"}
    judge = '[judge]\nmodel = "local"\ndaily_calls = 4\ntimeout = "10m"\nmax_output_tokens = 1500'
    project.settings(judge, f"[evaluators.{name}]\norder_probe = 0")
    for result in project.score(CASE)[0]["scores"].values():
        print(name, result["status"], result["value"], result["label"], result["reason"][:80])
        # A tiny model may ramble up to the limit, which must be reported as that.
        assert (
            result["status"] in ("scored", "not_applicable")
            or "max_output_tokens" in result["reason"]
        )
        assert result["provenance"]["served_model"]
        assert result["provenance"]["input_tokens"] > 300
        assert result["provenance"]["cost_usd"] is None
