"""One run of a task's code: its questions, its calls, and what pauses it."""

import hashlib
import threading
from collections import Counter
from concurrent.futures import Future
from contextvars import ContextVar
from datetime import timedelta
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from stepmesh import _wire
from stepmesh._job import Job
from stepmesh._json import decode, encode
from stepmesh._plans import Plan, ResultOf, run
from stepmesh.errors import DeadlinePassed, Paused, from_wire
from stepmesh.v1 import graph_pb2
from stepmesh.v1 import worker_pb2 as pb

current: ContextVar["Execution"] = ContextVar("stepmesh_execution")


class Execution:
    """A pause outlives the exception that reported it, so a node cannot lose one."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._lock = threading.Lock()
        self._questions = 0
        self._asked: list[graph_pb2.Interrupt] = []
        self._occurrences: Counter[str] = Counter()
        self._calls: list[Future[pb.Reply]] = []

    def ask(self, question: Any, timeout: float | timedelta | None, default: Any) -> Any:
        value = encode(question, "an interrupt's value")
        own_timeout = _wire.question_timeout(timeout, default)
        task = self.job.task
        with self._lock:
            position = self._questions
            self._questions += 1
        node = task.former_node or task.node
        id = hashlib.sha256(f"{task.ref.task_id}/{node}/{position}".encode()).hexdigest()[:32]
        for answer in reversed(task.answers):
            if answer.interrupt_id == id:
                check_answered(answer)
                return decode(answer.value)
        if task.spare_answer:
            taken = run(self.job.ask(pb.Request(take_answer=id)))
            if taken.value:
                return decode(taken.value)
        self._asked.append(graph_pb2.Interrupt(id=id, value=value, timeout=own_timeout))
        raise Paused

    def wait(self, name: str, call: pb.Call) -> Plan[bytes]:
        """Makes a call for which the task gives up its worker."""
        return (yield from value_of(self.start(name, call)))

    def start(self, name: str, call: pb.Call, key: str = "") -> Future[pb.Reply]:
        """Sends a call. It goes by its name, its key or else its argument, and the equal calls before it."""
        identity = f"{name} key {key!r}" if key else f"{name} {hashlib.sha256(call.arg).hexdigest()}"
        with self._lock:
            call.key = f"{identity} {self._occurrences[identity]}"
            self._occurrences[identity] += 1
            reply = self.job.request(pb.Request(call=call))
            self._calls.append(reply)
        return reply

    def conclude(self) -> pb.TaskResult | None:
        """Waits for open calls. If anything paused, it returns the result that says so."""
        replies = [call.result() for call in self._calls]
        held = [reply.interrupted for reply in replies if reply.HasField("interrupted")]
        if self._asked or held:
            questions = {i.id: i for i in (*self._asked, *(i for child in held for i in child.interrupts))}
            return pb.TaskResult(interrupted=pb.Interrupted(interrupts=questions.values()))
        if times := [reply.suspended_until for reply in replies if reply.HasField("suspended_until")]:
            return pb.TaskResult(suspended_until=min(times, key=Timestamp.ToNanoseconds))
        return None


def check_answered(answer: graph_pb2.Answer) -> None:
    """Raises if it stands for a question that has lapsed with no default answer."""
    if answer.lapsed and not answer.value:
        raise DeadlinePassed("a question had no answer in time", "deadline_passed")


def value_of(call: Future[pb.Reply]) -> Plan[bytes]:
    reply: pb.Reply = yield ResultOf(call)
    match reply.WhichOneof("kind"):
        case "error":
            raise from_wire(reply.error)
        case "interrupted" | "suspended_until":
            raise Paused
    return reply.value
