"""Questions and waits, in a node or at any depth below it."""

from datetime import timedelta
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt, interrupt

from stepmesh import _execution, _plans, _wire
from stepmesh._job import Job
from stepmesh.errors import Paused
from stepmesh.langgraph import _questions
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._private import interrupt_id_at, keys
from stepmesh.langgraph._saver import MeshSaver
from stepmesh.v1 import graph_pb2
from stepmesh.v1 import worker_pb2 as pb


def _place() -> tuple[str, list[Any]]:
    """The namespace of the code that is asking, and the answers that it has had."""
    conf = get_config()[keys.CONF]
    return conf[keys.CONFIG_KEY_CHECKPOINT_NS], conf[keys.CONFIG_KEY_SCRATCHPAD].resume


class GraphExecution(_execution.Execution):
    """Gives LangGraph's `interrupt` its answers, and fits the package's own questions and waits to nested code.

    Nested nodes and @task calls that have finished do not run again. So what they ask or wait for goes by their
    namespace, and not by its order in the whole task.
    """

    def __init__(self, job: Job, codec: Codec, saver: MeshSaver, ns: str, graph: Any) -> None:
        """`graph` is the one whose node the task runs."""
        super().__init__(job)
        self._codec = codec
        self._saver = saver
        self._ns = ns
        self._graph = graph
        self._answers = {answer.interrupt_id: answer for answer in job.task.answers}
        # These three go by LangGraph's ids of questions.
        self._timeouts: dict[str, graph_pb2.QuestionTimeout] = {}
        self._mesh_ids: dict[str, str] = {}
        self._asking_graphs: dict[str, Any] = {}
        # The superstep of each nested task and its place there, by its namespace.
        self._turns: dict[str, str] = {}

    def _nested_ns(self) -> str:
        """It is "" in the node's own code."""
        conf = (var_child_runnable_config.get() or {}).get(keys.CONF, {})
        ns = conf.get(keys.CONFIG_KEY_CHECKPOINT_NS, self._ns)
        return "" if ns == self._ns else ns

    def note_turn(self) -> None:
        """Remembers where in its graph the running task is."""
        if ns := self._nested_ns():
            about = get_config().get("metadata", {})
            self._turns[ns] = f"{about.get('langgraph_step')} {about.get('langgraph_path', ())[:3]}"

    def _steady(self, ns: str) -> str:
        """Gives the running task's namespace in a form that is the same in each execution.

        A graph with `checkpointer=False` has new ids each time, and so has all inside it. Turns stand in for those.
        """
        self.note_turn()
        parts = ns.split("|")
        own = self._ns.split("|")
        steady = []
        is_kept = True
        for depth, part in enumerate(parts, 1):
            name, _, id = part.partition(":")
            is_kept = is_kept and (not id or part in own or self._saver.keeps(id))
            steady.append(part if is_kept else f"{name} {self._turns.get('|'.join(parts[:depth]))}")
        return "|".join(steady)

    def ask(self, question: Any, timeout: float | timedelta | None, default: Any) -> Any:
        if not self._nested_ns():
            return super().ask(question, timeout, default)
        if own := _wire.question_timeout(timeout, default, self._codec.encode):
            ns, answers = _place()
            self._timeouts[interrupt_id_at(ns, len(answers))] = own
        return interrupt(question)

    def wait(self, name: str, call: pb.Call) -> _plans.Plan[bytes]:
        ns = self._nested_ns()
        if not ns:
            return (yield from super().wait(name, call))
        try:
            return (yield from super().wait(f"{name} in {interrupt_id_at(self._steady(ns), 0)}", call))
        except Paused:
            raise GraphInterrupt() from None  # only this lets the tasks beside it finish

    def on_question(self, position: int) -> None:
        """Adds the answer, if there is one, to those in which `interrupt` is about to look."""
        ns, answers = _place()
        if position != len(answers):
            return
        id = interrupt_id_at(ns, position)
        self._mesh_ids[id] = interrupt_id_at(self._steady(ns), position)
        self._asking_graphs[id] = self._graph if ns == self._ns else self._saver.graph_at(ns.rpartition("|")[0])
        if answer := self._imported_answer(ns, position) or self._answers.get(self._mesh_ids[id]):
            # A question that has lapsed takes its place too, or the next one would get its id.
            answers.append(self._codec.decode(answer.value))
            _execution.check_answered(answer)

    def _imported_answer(self, ns: str, position: int) -> graph_pb2.Answer | None:
        """Gives an answer that LangGraph had been given, or the one to the question that it had left open."""
        task_id = ns.rpartition(":")[2]
        if given := self._answers.get(_questions.imported_answer_id(task_id, position)):
            return given
        # In earlier releases, all of a task's questions had the id of its first.
        was_open = _questions.imported_answer_id(task_id, position - 1) in self._answers
        return self._answers.get(interrupt_id_at(ns, 0)) if was_open else None

    def spare_answer(self, consume: bool = False) -> Any:  # noqa: FBT001, FBT002 (LangGraph passes it by position)
        """Takes an answer that was given before its question was asked."""
        if not self.job.task.spare_answer:
            return None
        ns, answers = _place()
        id = interrupt_id_at(ns, len(answers))
        taken = _plans.run(self.job.ask(pb.Request(take_answer=self._mesh_ids.get(id, id))))
        return self._codec.decode(taken.value)

    def encoded(self, question: Interrupt) -> graph_pb2.Interrupt:
        asked = _questions.encoded(self._codec, question)
        asked.id = self._mesh_ids.get(question.id, question.id)
        if not asked.answer_schema:
            asked.answer_schema = _questions.approval_schema(self._asking_graphs.get(question.id), question.value)
        if timeout := self._timeouts.get(question.id):
            asked.timeout.CopyFrom(timeout)
        return asked
