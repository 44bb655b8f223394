"""Where a nested graph's checkpoints belong: under which task, and as which kind of graph."""

from dataclasses import dataclass, field

from stepmesh.langgraph._importing import _graphs
from stepmesh.langgraph._importing._graphs import Root, Roots
from stepmesh.langgraph._importing._source import LeftOut, Saved, Task, Thread, task_ns
from stepmesh.langgraph._private import call_id, keys
from stepmesh.langgraph._shape import Shape
from stepmesh.langgraph._walk import segment

# How many calls of a task are tried to find the one that has an id.
_MOST_CALLS = 100_000


@dataclass
class Step:
    """What is remembered of a checkpoint. Its tasks have lost their writes and their questions."""

    ns: str
    id: str
    number: int
    place: "Place"
    tasks: list[Task]
    # The ids of those that may go on.
    open: set[str]


@dataclass
class Place:
    """`shape` is None for a graph that is not known. `caller` is None at the top, and may be for a lasting graph."""

    root: Root
    shape: Shape | None
    is_invoked: bool = False
    caller: tuple[Step, Task] | None = None
    suffix: str = ""
    lasting_ns: str = ""

    @property
    def is_live(self) -> bool:
        """Whether the thread may go on from the newest checkpoint here."""
        return self.caller is None or bool(self.lasting_ns) or self.caller[1].id in self.caller[0].open


@dataclass
class Places:
    """Must be told of each checkpoint before it is asked about those of the graphs inside."""

    roots: Roots
    thread: Thread
    _steps: dict[str, Step] = field(default_factory=dict)
    _tasks: dict[str, tuple[Step, Task]] = field(default_factory=dict)
    _found: dict[str, Place | None] = field(default_factory=dict)

    def note(self, saved: Saved, place: Place, tasks: list[Task], *, live: bool) -> None:
        open = {task.id for task in tasks if live and task.writes is None}
        kept = [Task(task.id, task.node, task.send) for task in tasks]
        step = Step(saved.ns, saved.id, saved.metadata.get("step", -1), place, kept, open)
        self._steps[saved.id] = step
        self._tasks |= {task.id: (step, task) for task in kept}

    def of(self, saved: Saved) -> Place | None:
        """Gives None if no task that the thread still has leads to the checkpoint."""
        if not saved.ns:
            root = self.roots.of(saved)
            return Place(root, root.shape)
        if ":" not in saved.ns:
            return self._lasting(saved)
        if saved.ns not in self._found:
            self._found[saved.ns] = self._nested(saved)
        return self._found[saved.ns]

    def _nested(self, saved: Saved) -> Place | None:
        segments = saved.ns.split("|")
        depth = next((i for i in reversed(range(len(segments))) if segments[i].partition(":")[2] in self._tasks), None)
        if depth is None:
            self._check_dispensable(saved)
            return None
        step, task = self._tasks[segments[depth].partition(":")[2]]
        around = step.place
        rest = segments[depth + 1 :]
        if not rest and around.shape and task.node in around.shape.children:
            return Place(around.root, around.shape.children[task.node], caller=(step, task))
        suffix = _suffix(step, task, rest)
        if suffix is None:
            self._check_dispensable(saved)
            return None
        return self._invoked(saved, around.root, (step, task), suffix)

    def _check_dispensable(self, saved: Saved) -> None:
        """No task is seen to lead into a graph inside one that is not known, and yet it may go on."""
        parents = [self._steps.get(id) for id in saved.metadata.get("parents", {}).values()]
        if any(step and step.place.shape is None and step.place.is_live for step in parents):
            raise LeftOut(f"the graph in {saved.ns!r} has run inside one that the project builds only during a run")

    def _lasting(self, saved: Saved) -> Place:
        """A graph with `checkpointer=True` has no ids in its namespace, so its caller is found by name."""
        parents: dict[str, str] = saved.metadata.get("parents", {})
        step = self._steps.get(parents.get(max(parents, key=lambda ns: len(ns), default=""), ""))
        names = saved.ns.split("|")
        suffix = f"|{names.pop()}" if names[-1].isdigit() else ""
        tasks = [task for task in step.tasks if task.node == names[-1]] if step else []
        going_on = [task for task in tasks if step and task.id in step.open]
        if step and step.open and (not tasks or len(going_on) > 1):
            raise LeftOut(f"it is not known which task has stopped inside {saved.ns!r}, which has checkpointer=True")
        caller = (step, (going_on or tasks)[0]) if step and tasks else None
        place = self._invoked(saved, step.place.root if step else self.roots.of(saved), caller, suffix)
        place.lasting_ns = saved.ns
        return place

    def _invoked(self, saved: Saved, root: Root, caller: tuple[Step, Task] | None, suffix: str) -> Place:
        if earlier := self._found.get(saved.ns):
            return Place(root, earlier.shape, is_invoked=True, caller=caller, suffix=suffix)
        around = caller[0].place.shape if caller else None
        node = around.graph.nodes[caller[1].node] if around and caller else None
        shape = _graphs.invoked_shape(root.shape, node, self.thread.newest(saved.ns) or saved)
        place = Place(root, shape, is_invoked=True, caller=caller, suffix=suffix)
        self._found[saved.ns] = place
        return place


def _suffix(step: Step, task: Task, segments: list[str]) -> str | None:
    """Gives what a worker puts after a task's own segment, where LangGraph has these. See MeshSaver.

    They are those of the @task calls that lead to the graph, and then its number, if it is not the first.
    """
    number = segments[-1:] if segments and segments[-1].isdigit() else []
    ns = task_ns(step.ns, task)
    path = task.path
    turns: list[tuple[str, str]] = []
    for part in segments[: len(segments) - len(number)]:
        name, _, id = part.partition(":")
        tried = range(_MOST_CALLS if task.id in step.open else 100)
        index = next((i for i in tried if call_id(step.id, step.number + 1, ns, path, name, i) == id), None)
        if index is None:
            return None
        turns.append((segment(name), str(index)))
        ns = f"{ns}|{part}"
        path = (keys.PUSH, path, index, True)
    if turns and step.place.is_invoked:
        calls = ["-".join([turns[-1][0], *(index for _, index in turns)])]
    else:
        calls = ["-".join(word for turn in turns for word in turn)] if turns else []
    return "".join(f"|{part}" for part in (*calls, *number))
