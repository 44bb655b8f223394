"""What a task keeps for its own next execution: results of @task, and nested graphs' checkpoints."""

import hashlib
import threading
from collections.abc import Iterator, Mapping

from stepmesh._job import Job
from stepmesh._plans import run
from stepmesh.v1 import worker_pb2 as pb

_PAGE = 1000
_PASSING = "langgraph/step/"
_LASTING = "langgraph/thread/"


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


class Folder:
    """The entries under one prefix. They are read once, since only this task writes them."""

    def __init__(self, job: Job, prefix: str) -> None:
        self._job = job
        self.prefix = prefix
        self.lock = threading.Lock()
        self.entries = {entry.key.removeprefix(prefix): entry.value for entry in _listed(job, prefix)}

    def put(self, changes: Mapping[str, bytes]) -> None:
        """Stores all of the changes or none. An empty value deletes its key."""
        _put(self._job, {self.prefix + key: value for key, value in changes.items()})
        for key, value in changes.items():
            if value:
                self.entries[key] = value
            else:
                self.entries.pop(key, None)


def _put(job: Job, entries: Mapping[str, bytes]) -> None:
    journal = pb.Journal(entries=[pb.JournalEntry(key=key, value=value) for key, value in entries.items()])
    run(job.ask(pb.Request(put_journal=journal)))


def _listed(job: Job, prefix: str, before: str = "") -> Iterator[pb.JournalEntry]:
    query = pb.JournalQuery(prefix=prefix, limit=_PAGE, before=before)
    while entries := run(job.ask(pb.Request(list_journal=query))).journal.entries:
        yield from entries
        query.before = entries[-1].key


class Journal:
    """Its methods block."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._step = f"{_PASSING}{job.task.checkpoint_id}/"
        self._lock = threading.Lock()
        self._folders: dict[str, Folder] = {}

    def folder(self, name: str, *, lasting: bool = False) -> Folder:
        """Unless it is lasting, a folder is deleted some time after its superstep is over."""
        with self._lock:
            if not self._folders and not self._job.task.checkpoint_ns:
                self._sweep()
            if name not in self._folders:
                self._folders[name] = Folder(self._job, f"{_LASTING if lasting else self._step}{digest(name)}/")
            return self._folders[name]

    def discard(self) -> None:
        """Deletes what this task has kept, except in lasting folders, so that its next execution starts afresh."""
        with self._lock:
            passing = [folder for folder in self._folders.values() if folder.prefix.startswith(_PASSING)]
        self._delete([folder.prefix + key for folder in passing for key in list(folder.entries)])

    def _sweep(self) -> None:
        """Checkpoint ids rise, so at the top of a graph all that is older belongs to finished supersteps."""
        self._delete([entry.key for entry in _listed(self._job, _PASSING, before=self._step)])

    def _delete(self, keys: list[str]) -> None:
        for start in range(0, len(keys), _PAGE):
            _put(self._job, dict.fromkeys(keys[start : start + _PAGE], b""))
