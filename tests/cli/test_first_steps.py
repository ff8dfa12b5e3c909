"""What a newcomer is told about the example file."""

from pathlib import Path

CHATS = Path(__file__).parents[2] / "examples" / "chats.jsonl"
SOURCE = f"[source]\nkind = 'file'\npath = '{CHATS}'"


def test_a_heuristic_that_runs_alone_still_says_what_it_flagged(project):
    project.settings("[evaluators.figures]")
    out = project("score", CHATS).out
    assert "flagged   t03" in out
    assert "Traces: 11 undecided, 1 flagged" in out


def test_doctor_warns_of_an_empty_sample_and_of_a_rule_that_matches_nothing(project):
    project.settings(SOURCE, "[[sampling.rules]]\nnames = ['suport']\nrate = 1")
    out = project("doctor").out
    assert "rule 1 (suport) sets the rate of none of the 12 traces seen" in out
    assert "none of them is in the sample" in out
    project.settings(SOURCE, "[[sampling.rules]]\nrate = 1")
    assert "Warning" not in project("doctor").out
