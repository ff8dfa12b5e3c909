from shadowscore.integrations.phoenix.eval_spans import root_span_id
from shadowscore.integrations.phoenix.evals import PhoenixEvals
from shadowscore.integrations.phoenix.labels import human_labels
from shadowscore.scorer.result import Result
from tests.integrations.phoenix.support import (
    annotate,
    call,
    deliver,
    evaluation,
    named,
    new_id,
    span,
    store,
)


async def test_labels_come_from_the_trace_and_any_of_its_spans(api, project):
    trace = new_id()
    [root] = await store(api, project, span(trace))
    [child] = await store(api, project, span(trace, parent=root))
    await annotate(api, "trace", "quality", {"label": "good"}, trace_id=trace, identifier="ana")
    await annotate(api, "span", "support", {"score": 0, "explanation": "why"}, span_id=child)
    await annotate(api, "span", "other", {"score": 1}, "LLM", span_id=root)
    await call(api, "POST", "span_notes", json={"data": {"span_id": root, "note": "hm"}})

    labels = await human_labels(api, project, {trace: trace, new_id(): "unknown"})
    assert {(x.trace_id, x.name, x.value, x.label, x.comment, x.reviewer) for x in labels} == {
        (trace, "quality", None, "good", None, "ana"),
        (trace, "support", 0, None, "why", None),
    }


async def test_a_label_on_an_evaluation_belongs_to_its_source_and_survives_an_edit(api, project):
    sent = evaluation(results=(named(Result.ok(), "support"), named(Result.ok(), "human.support")))
    assert await human_labels(api, project, {sent.id: "t1"}) == []
    await deliver(PhoenixEvals(api, project), {"a": sent})
    assert await human_labels(api, project, {sent.id: "t1"}) == []

    await annotate(api, "span", "support", {"score": 1}, span_id=root_span_id(sent.id))
    [first] = await human_labels(api, project, {sent.id: "t1"})
    await annotate(api, "span", "support", {"score": 0}, span_id=root_span_id(sent.id))
    [edited] = await human_labels(api, project, {sent.id: "t1"})
    assert (first.trace_id, first.value, edited.value) == ("t1", 1, 0)
    assert edited.id == first.id
    assert edited.timestamp >= first.timestamp
