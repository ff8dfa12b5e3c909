"""Making a source's dataset hold a golden set's everyday rows."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from shadowscore.integrations.datasets import Dataset, DatasetItem, Datasets
from shadowscore.integrations.reader.dataset_items import MARK, is_pushed, item_of, mark_of
from shadowscore.scorer.case import Case
from shadowscore.scorer.errors import InputError, ServiceError
from shadowscore.workers import console
from shadowscore.workers.offline import datasets, golden_sets
from shadowscore.workers.wiring import Wiring

_TRACE_ID = re.compile(r"[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(slots=True)
class Pushed:
    dataset: str
    link: str
    version: int
    quarantined: int
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    archived: int = 0
    """Items of an earlier push whose rows have since been quarantined, or have left the set."""
    left_archived: int = 0
    """Rows whose item a person archived."""
    refused: list[str] = field(default_factory=list)


async def push(wiring: Wiring, path: Path, name: str) -> Pushed:
    if not name.strip():
        raise InputError("--dataset needs a name.")
    rows, mark = golden_sets.read_set(path)
    held = {one.key for one in rows if one.marked}
    everyday = {one.key: one.case for one in rows if one.key not in held}
    async with datasets.connected(wiring) as remote:
        found = await remote.read(name)
        dataset = found or await remote.create(name)
        done = Pushed(name, dataset.link, mark.version, sum(one.key in held for one in rows))
        items = (item_of(case, key, dataset.id, _source(case)) for key, case in everyday.items())
        wanted = {item.id: item for item in items}
        # First, so that a push that breaks off has at least withdrawn the quarantined rows.
        gone = [
            item
            for item in dataset.items.values()
            if is_pushed(item, dataset.id) and item.id not in wanted
        ]
        for item in gone:
            withdrawn = item.metadata | {MARK: mark_of(item) | {"withdrawn": True}}
            await remote.put(dataset, replace(item, metadata=withdrawn, archived=True))
        done.archived = len(gone)
        written = []
        with console.progress() as bars:
            task = bars.add_task("Pushing", total=len(wanted))
            for item in wanted.values():
                stored = dataset.items.get(item.id)
                if found and stored is None:
                    stored = await remote.item(item.id)
                if await _write(remote, dataset, item, stored, done):
                    written.append(item)
                bars.advance(task)
        if written or gone:
            _check(await remote.read(name), written, gone)
    return done


async def _write(
    remote: Datasets, dataset: Dataset, item: DatasetItem, stored: DatasetItem | None, done: Pushed
) -> bool:
    is_active = stored is not None and not stored.archived
    if stored and stored.archived and not mark_of(stored).get("withdrawn"):
        done.left_archived += 1
        return False
    # By the hash of the row as it was pushed, so that a person's edit lasts until the row changes.
    if stored and is_active and mark_of(stored).get("hash") == mark_of(item)["hash"]:
        done.unchanged += 1
        return False
    try:
        await remote.put(dataset, item)
    except InputError as error:
        done.refused.append(f"{mark_of(item)['row']['id']}: {error}")
        return False
    done.updated += is_active
    done.added += not is_active
    return True


def _check(now: Dataset | None, written: list[DatasetItem], gone: list[DatasetItem]) -> None:
    hashes = {one.id: mark_of(one).get("hash") for one in now.items.values()} if now else {}
    wrong = sum(hashes.get(one.id) != mark_of(one)["hash"] for one in written)
    wrong += sum(one.id in hashes for one in gone)
    if wrong:
        raise ServiceError(
            f"{wrong:,} of {len(written) + len(gone):,} changes were accepted, but the dataset "
            "does not show them. Push again."
        )


def _source(case: Case) -> str | None:
    if named := case.metadata.get("source_trace_id") or case.metadata.get("trace_id"):
        return str(named)
    # A row from an export, or from an older set, has only its own id to go by.
    was_a_trace = bool(case.origins) or "human" in case.metadata
    return case.id if was_a_trace and _TRACE_ID.fullmatch(case.id) else None
