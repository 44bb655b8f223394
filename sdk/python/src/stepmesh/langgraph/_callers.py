"""What a caller in this process lends to its run's tasks: callbacks, and values that cannot be encoded."""

import asyncio
import contextlib
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, CallbackManager, CallbackManagerForChainRun
from langchain_core.tracers import LangChainTracer
from langgraph.runtime import RunControl

from stepmesh.langgraph._private import EventsHandler
from stepmesh.v1 import stage_pb2


@dataclass
class Caller:
    manager: CallbackManagerForChainRun | None = None
    context: Any = None
    configurable: dict[str, Any] = field(default_factory=dict)
    # That of an async call. Its nodes run there, so that they can use its locks, queues and connections.
    loop: asyncio.AbstractEventLoop | None = None
    control: RunControl | None = None
    # One for each async node that is running here. It is done once the node's code has ended.
    nodes: set[Future[None]] = field(default_factory=set)
    # The subgraphs' stages that the caller's other handlers have been told of, by id.
    _stages: dict[str, CallbackManagerForChainRun] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @contextlib.contextmanager
    def running_node(self) -> Iterator[None]:
        ended: Future[None] = Future()
        self.nodes.add(ended)
        try:
            yield
        finally:
            self.nodes.discard(ended)
            ended.set_result(None)

    def _other_handlers(self) -> list[BaseCallbackHandler]:
        """LangSmith and `astream_events` learn of stages by their own ways."""
        handlers = self.manager.inheritable_handlers if self.manager else []
        return [handler for handler in handlers if not isinstance(handler, LangChainTracer | EventsHandler)]

    def run_id_of(self, stage: stage_pb2.Stage) -> uuid.UUID:
        """The call has a run of its own, which stands for the outermost stage."""
        return self.manager.run_id if self.manager and not stage.ancestors else uuid.UUID(stage.id)

    def enter(self, stage: stage_pb2.Stage, head: dict[str, Any], input: Any) -> None:
        """Starts a stage's run once, whether a task in this process or the run's stream tells of it first."""
        handlers = self._other_handlers()
        if not handlers or not self.manager or not stage.ancestors:
            return
        parent = uuid.UUID(stage.ancestors[-1].id) if len(stage.ancestors) > 1 else self.manager.run_id
        manager = CallbackManager(handlers, parent_run_id=parent, tags=head["tags"], metadata=head["metadata"])
        with self._lock:
            if stage.id not in self._stages:
                run = manager.on_chain_start(None, input, run_id=uuid.UUID(stage.id), name=head["name"])
                self._stages[stage.id] = run

    def leave(self, stage: stage_pb2.Stage, output: Any, error: BaseException | None) -> None:
        with self._lock:
            run = self._stages.pop(stage.id, None)
        if run and error:
            run.on_chain_error(error)
        elif run:
            run.on_chain_end(output)


# By the `caller` in a run's config, while the call lasts.
callers: dict[str, Caller] = {}
