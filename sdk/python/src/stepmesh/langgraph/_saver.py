"""The checkpointer of graphs that run inside a task."""

import asyncio
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)

from stepmesh import _json, _threads
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._journal import Folder, Journal, digest
from stepmesh.langgraph._private import (
    CONF,
    CONFIG_KEY_RESUMING,
    CONFIG_KEY_TASK_ID,
    ERROR,
    RESUME,
    DeltaSnapshot,
)

T = TypeVar("T")

# A folder holds the newest checkpoint, each channel's latest stored value, and tasks' writes.
_HEAD = "head"
_VALUE = "value/"
_WRITES = "writes/"


async def _off_loop(function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    return await asyncio.wrap_future(_threads.submit(functools.partial(function, *args, **kwargs)))


def _about(entry: bytes) -> Any:
    """An entry is a line of plain JSON about it, and then its encoded content."""
    return json.loads(entry[: entry.index(b"\n")])


class JournalSaver(BaseCheckpointSaver[int]):
    """Keeps only what continuing needs, so a nested graph has no history."""

    def __init__(self, journal: Journal, codec: Codec, task_id: str) -> None:
        # The base class would only prepare a serializer, which is slow and not used here.
        self._journal = journal
        self._codec = codec
        self._task_id = task_id

    def _folder(self, config: RunnableConfig) -> Folder:
        ns = config[CONF].get("checkpoint_ns", "")
        # A graph that was compiled with checkpointer=True has no task ids in its namespace.
        return self._journal.folder(f"graph {ns}", lasting=self._task_id not in ns)

    def _entry(self, about: Any, content: Any, what: str) -> bytes:
        return _json.encode(about, what) + b"\n" + self._codec.encode(content, what)

    def _content(self, entry: bytes) -> Any:
        return self._codec.decode(entry.partition(b"\n")[2])

    def _writes(self, folder: Folder, wanted: Callable[[Any], bool]) -> list[tuple[str, str, Any]]:
        entries = [(_about(entry), entry) for key, entry in folder.entries.items() if key.startswith(_WRITES)]
        entries.sort(key=lambda pair: (pair[0]["checkpoint"], pair[0]["path"], pair[0]["task"]))
        return [(about["task"], *write) for about, entry in entries if wanted(about) for write in self._content(entry)]

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        folder = self._folder(config)
        conf = config[CONF]
        with folder.lock:
            head = folder.entries.get(_HEAD)
            about = _about(head) if head else {}
            if not conf.get("checkpoint_id"):
                # The loop reads this next. Only here is it known whether this very call has begun before.
                conf[CONFIG_KEY_RESUMING] = bool(head) and about["caller"] == conf.get(CONFIG_KEY_TASK_ID)
            if not head or conf.get("checkpoint_id") not in (None, about["id"]):
                return None
            checkpoint, metadata = self._content(head)
            values = {name: self._content(folder.entries[_VALUE + name]) for name in about["channels"]}
            pending = self._writes(folder, lambda writes: writes["checkpoint"] == about["id"])
        parent = _located(config, about["parent"]) if about["parent"] else None
        checkpoint["channel_values"] = values
        return CheckpointTuple(_located(config, about["id"]), checkpoint, metadata, parent, pending)

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        folder = self._folder(config)
        with folder.lock:
            return {name: self._delta_history(folder, name) for name in channels}

    def _delta_history(self, folder: Folder, channel: str) -> DeltaChannelHistory:
        head = folder.entries.get(_HEAD)
        seed = folder.entries.get(_VALUE + channel)
        since = _about(seed) if seed else ""
        newest = _about(head)["id"] if head else ""
        writes = self._writes(folder, lambda about: since <= about["checkpoint"] < newest)
        history: DeltaChannelHistory = {"writes": [write for write in writes if write[1] == channel]}
        if seed:
            history["seed"] = self._content(seed)
        return history

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        folder = self._folder(config)
        id = checkpoint["id"]
        values = checkpoint["channel_values"]
        about = {
            "id": id,
            "parent": config[CONF].get("checkpoint_id"),
            "caller": config[CONF].get(CONFIG_KEY_TASK_ID),
            "channels": list(values),
        }
        changes = {_HEAD: self._entry(about, [checkpoint | {"channel_values": {}}, metadata], "a nested checkpoint")}
        with folder.lock:
            for name, value in values.items():
                if name in new_versions or isinstance(value, DeltaSnapshot) or _VALUE + name not in folder.entries:
                    changes[_VALUE + name] = self._entry(id, value, f"channel {name!r} of a nested graph")
            deltas = set(metadata.get("counters_since_delta_snapshot") or ())
            folder.put(changes | dict.fromkeys(_spent(folder, id, deltas), b""))
        return _located(config, id)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        # Answers are left out: they come with the task, so a repeated execution cannot use one twice.
        kept = [[name, repr(value) if name == ERROR else value] for name, value in writes if name != RESUME]
        if not kept:
            return
        id = config[CONF]["checkpoint_id"]
        folder = self._folder(config)
        about = {"checkpoint": id, "path": task_path, "task": task_id, "channels": [name for name, _ in kept]}
        for name, value in kept:
            if not self._codec.accepts(value):
                self._codec.encode(value, f"the write to {name!r} of a nested graph")
        entry = self._entry(about, kept, "a write of a nested graph")
        with folder.lock:
            folder.put({_WRITES + digest(id + task_id): entry})

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await _off_loop(self.get_tuple, config)

    async def aget_delta_channel_history(self, **query: Any) -> Mapping[str, DeltaChannelHistory]:
        return await _off_loop(self.get_delta_channel_history, **query)

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return await _off_loop(self.put, *args, **kwargs)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await _off_loop(self.put_writes, config, writes, task_id, task_path)


def _located(config: RunnableConfig, id: str) -> RunnableConfig:
    conf = config[CONF]
    return {CONF: {"thread_id": conf.get("thread_id"), "checkpoint_ns": conf.get("checkpoint_ns"), "checkpoint_id": id}}


def _spent(folder: Folder, newest: str, deltas: set[str]) -> list[str]:
    """The keys of earlier writes, except those that a delta channel has to replay."""
    since = {}
    for name in deltas:
        seed = folder.entries.get(_VALUE + name)
        since[name] = _about(seed) if seed else ""
    spent = []
    for key, entry in folder.entries.items():
        if not key.startswith(_WRITES):
            continue
        about = _about(entry)
        if about["checkpoint"] >= newest:
            continue
        if not any(about["checkpoint"] >= since[name] for name in deltas.intersection(about["channels"])):
            spent.append(key)
    return spent
