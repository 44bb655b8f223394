"""Reads what the first release kept in a thread's journal: results of @task, and nested graphs' checkpoints."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, DeltaChannelHistory

from stepmesh._job import Job
from stepmesh._plans import run
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._private import CONF, channels_from_checkpoint
from stepmesh.v1 import worker_pb2 as pb

_PAGE = 1000
# A graph's folder holds its newest checkpoint, each channel's latest stored value, and tasks' writes.
_HEAD = "head"
_VALUE = "value/"
_WRITES = "writes/"


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def folder(job: Job, name: str, *, lasting: bool = False) -> dict[str, bytes]:
    """A folder that is not lasting belongs to one attempt at one superstep."""
    task = job.task
    if not lasting and (task.new_step or task.retries):
        return {}
    prefix = f"langgraph/{'thread' if lasting else 'step/' + task.checkpoint_id}/{digest(name)}/"
    query = pb.JournalQuery(prefix=prefix, limit=_PAGE)
    found: dict[str, bytes] = {}
    while entries := run(job.ask(pb.Request(list_journal=query))).journal.entries:
        found |= {entry.key.removeprefix(prefix): entry.value for entry in entries}
        query.before = entries[-1].key
    return found


def _about(entry: bytes) -> Any:
    """An entry is a line of plain JSON about it, and then its encoded content."""
    return json.loads(entry[: entry.index(b"\n")])


class JournaledGraph(BaseCheckpointSaver[int]):
    """The graph in one of LangGraph's namespaces. It is a checkpointer only so that delta channels can be rebuilt."""

    def __init__(self, job: Job, codec: Codec, ns: str) -> None:
        self._entries = folder(job, f"graph {ns}", lasting=job.task.ref.task_id not in ns)
        self._codec = codec

    def _content(self, entry: bytes) -> Any:
        return self._codec.decode(entry.partition(b"\n")[2])

    def _writes(self, wanted: Callable[[str], bool]) -> list[tuple[str, str, Any]]:
        """Gives those that follow the checkpoints whose ids are wanted."""
        entries = [(_about(entry), entry) for key, entry in self._entries.items() if key.startswith(_WRITES)]
        entries.sort(key=lambda pair: (pair[0]["checkpoint"], pair[0]["path"], pair[0]["task"]))
        kept = [(about["task"], entry) for about, entry in entries if wanted(about["checkpoint"])]
        return [(task, *write) for task, entry in kept for write in self._content(entry)]

    def newest(self, config: RunnableConfig, specs: Mapping[str, Any]) -> tuple[CheckpointTuple, str] | None:
        """Returns its checkpoint with every channel's whole value, and the id of the task that had invoked it."""
        head = self._entries.get(_HEAD)
        if not head:
            return None
        about = _about(head)
        checkpoint, metadata = self._content(head)
        values = {name: self._content(self._entries[_VALUE + name]) for name in about["channels"]}
        checkpoint["channel_values"] = values
        channels, _ = channels_from_checkpoint(specs, checkpoint, saver=self, config=config)
        written = {name: channels[name] for name in checkpoint["channel_versions"] if name in channels}
        values |= {name: channel.get() for name, channel in written.items() if isinstance(channel, DeltaChannel)}
        located: RunnableConfig = {CONF: {"checkpoint_id": about["id"]}}
        return CheckpointTuple(located, checkpoint, metadata, None, self._writes(about["id"].__eq__)), about["caller"]

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return {name: self._delta_history(name) for name in channels}

    def _delta_history(self, channel: str) -> DeltaChannelHistory:
        seed = self._entries.get(_VALUE + channel)
        since = _about(seed) if seed else ""
        newest = _about(self._entries[_HEAD])["id"]
        writes = self._writes(lambda checkpoint: since <= checkpoint < newest)
        history: DeltaChannelHistory = {"writes": [write for write in writes if write[1] == channel]}
        if seed:
            history["seed"] = self._content(seed)
        return history
