"""The double's datasets, experiments, corrections and comments against a real server's replies."""

import httpx

from tests.doubles.langfuse import PUBLIC_KEY, SECRET_KEY
from tests.doubles.test_recordings import agrees, recorded, recording, replay

TIMES = ("createdAt", "updatedAt")


def with_item(server):
    server.project["id"] = "proj-rec"
    agrees(replay(server, "dataset-create").json(), recorded("dataset-create"), ("id", *TIMES))
    server.datasets.by_name["golden"]["id"] = recorded("dataset-create")["id"]
    agrees(replay(server, "dataset-item-create").json(), recorded("dataset-item-create"), TIMES)


def test_datasets_and_their_items_are_upserted(langfuse):
    with_item(langfuse)
    for name in ("dataset-create-again", "dataset-item-upsert"):
        agrees(replay(langfuse, name).json(), recorded(name), TIMES)
    for name in ("dataset-list", "dataset-items-list", "dataset-items-by-trace"):
        ours, real = replay(langfuse, name).json(), recorded(name)
        assert ours["meta"] == real["meta"]
        agrees(ours["data"][0], real["data"][0], TIMES)
    replay(langfuse, "dataset-item-unknown-dataset")
    assert "events_only" in replay(langfuse, "dataset-runs-gone").json()["message"]


def test_a_span_with_the_attributes_is_an_experiments_item(langfuse):
    replay(langfuse, "experiment-otlp")
    (ours,) = replay(langfuse, "experiment-items-list").json()["data"]
    agrees(ours, recorded("experiment-items-list")["data"][0])


def test_a_run_item_of_v3_has_the_shape_that_v4_still_answers_with(langfuse):
    with_item(langfuse)
    langfuse.profile = "old"
    name = "dataset-run-item-create"
    agrees(replay(langfuse, name).json(), recorded(name), ("id", "datasetRunId", *TIMES))


def test_a_corrected_output_is_a_score(langfuse):
    real = recorded("scores-source-annotation")["data"][-1]
    langfuse.scores.correct(real["subject"]["id"], real["value"], real["authorUserId"])
    (ours,) = replay(langfuse, "scores-source-annotation").json()["data"]
    agrees(ours, real, ("id", "timestamp", "environment", "metadata"))


def test_comments(langfuse):
    real = recorded("comment-list")["data"][0]
    langfuse.comment(real["objectId"], real["content"], real["authorUserId"])
    url = langfuse.url + recording("comment-list")["request"]["path"]
    (ours,) = httpx.get(url, auth=(PUBLIC_KEY, SECRET_KEY)).json()["data"]
    agrees(ours, real, ("id", *TIMES))
