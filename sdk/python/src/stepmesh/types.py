"""What nodes return, and what a client reads. Names of statuses, kinds and modes are in lower case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

from stepmesh.errors import StepmeshError

StreamMode = Literal["values", "updates", "messages", "custom", "tasks", "checkpoints", "debug"]

# Says that a question has no default answer, since None can be one.
NO_DEFAULT: Any = object()


@dataclass(frozen=True)
class Send:
    """Starts a task of `node` in the next superstep, with `arg` in place of the state."""

    node: str
    arg: Any


Goto = str | Send | Sequence[str | Send]


@dataclass(frozen=True, kw_only=True)
class Command:
    """A node's update and where to go next. With `parent`, both are for the graph above."""

    update: Mapping[str, Any] | None = None
    goto: Goto = ()
    parent: bool = False


@dataclass(frozen=True)
class NodeUpdate:
    """One node's part in a state edit, as if it had returned `values` and `goto`."""

    as_node: str
    values: Mapping[str, Any] | None = None
    goto: Goto = ()


def overwrite(value: Any) -> dict[str, Any]:
    """Returns the write that sets a channel to a value, past its reducer."""
    return {"__overwrite__": value}


@dataclass(frozen=True, kw_only=True)
class Retry:
    """How a called task is retried. Times are in seconds."""

    max_attempts: int = 3
    initial_interval: float = 0.5
    backoff_factor: float = 2.0
    max_interval: float = 128.0
    jitter: bool = True


@dataclass(frozen=True)
class ToolResult:
    """`content` is for a model and `artifact` for programs. `is_error` marks a mistake of the caller's."""

    content: str | list[dict[str, Any]]
    artifact: Any = None
    is_error: bool = False


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    input_schema: dict[str, Any]
    pool: str
    unsafe_to_repeat: bool


@dataclass(frozen=True)
class Checkpoint:
    """Names a checkpoint. `ns` is empty at the top, and an empty `id` means the newest."""

    id: str = ""
    ns: str = ""


@dataclass(frozen=True)
class Interrupt:
    id: str
    value: Any
    node: str
    task_id: str
    deadline: datetime | None = None


@dataclass(frozen=True)
class ModelUsage:
    """The tokens of a model's calls. The counts of the cache are part of the input, and reasoning of the output."""

    model: str
    calls: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_creation_tokens: int
    reasoning_tokens: int


@dataclass(frozen=True)
class Decider:
    """Who answered, resumed or edited. `name` is the caller's own word, and `token` its token's name."""

    name: str
    token: str
    user: str
    time: datetime | None


@dataclass(frozen=True)
class Run:
    """`not_before` is when its delay ends, and `deadline` when its timeout does."""

    id: str
    thread: str
    graph: str
    version: str
    status: str
    error: StepmeshError | None
    interrupts: list[Interrupt]
    warnings: list[str]
    waiting: list[str]
    metadata: dict[str, Any]
    created_at: datetime | None
    ended_at: datetime | None
    checkpoint_id: str
    drained: str = ""
    not_before: datetime | None = None
    started_at: datetime | None = None
    deadline: datetime | None = None
    usage: list[ModelUsage] = field(default_factory=list, kw_only=True)
    decider: Decider | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Result:
    """How a run ended: it succeeded, or it paused."""

    output: Any
    run: Run

    @property
    def paused(self) -> bool:
        return self.run.status == "paused"


@dataclass(frozen=True)
class Event:
    """The fields are those of Event in proto/stepmesh/v1/thread.proto."""

    id: int
    kind: str
    mode: str
    path: list[str]
    step: int
    node: str
    task_id: str
    execution: int
    worker: str
    data: Any
    interrupts: list[Interrupt]
    cached: bool
    error: StepmeshError | None
    run: Run | None
    checkpoint_id: str
    time: datetime | None


@dataclass(frozen=True)
class Question:
    """An interrupt that a task has raised. `answered` tells an answer of None from no answer."""

    interrupt: Interrupt
    answered: bool
    answer: Any
    lapsed: bool = False
    decider: Decider | None = None


@dataclass(frozen=True)
class Attempt:
    """One stretch of work on a task. `number` rises with each retry, and `error.trace` has any traceback."""

    number: int
    worker: str
    started_at: datetime | None
    ended_at: datetime | None
    error: StepmeshError | None


@dataclass(frozen=True)
class TaskState:
    """A task that follows a checkpoint, or a call that it has made. `send` is its position among the Sends."""

    id: str
    node: str
    result: Any
    error: StepmeshError | None
    interrupts: list[Interrupt]
    checkpoint_ns: str
    state: "State | None"
    send: int | None = None
    questions: list[Question] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    calls: "list[TaskState]" = field(default_factory=list)
    usage: list[ModelUsage] = field(default_factory=list)


@dataclass(frozen=True)
class State:
    """In a nested graph, `around` has the checkpoints of the graphs around it, outermost first."""

    values: dict[str, Any]
    next: list[str]
    tasks: list[TaskState]
    interrupts: list[Interrupt]
    checkpoint: Checkpoint | None
    parent: Checkpoint | None
    step: int
    source: str
    created_at: datetime | None
    graph: str
    version: str
    run_id: str
    around: list[Checkpoint] = field(default_factory=list)
    # For `if_unchanged`. Only the thread's newest state has one.
    stamp: str = field(default="", compare=False)
    decider: Decider | None = None


@dataclass(frozen=True)
class AwaitedEvent:
    """A wait that no event has come for yet."""

    name: str
    key: str
    node: str
    deadline: datetime | None


@dataclass(frozen=True)
class Thread:
    """`deadline` is when the first of its open questions lapses. `kept_events` counts those that no wait has taken."""

    id: str
    status: str
    graph: str
    version: str
    metadata: dict[str, Any]
    created_at: datetime | None
    updated_at: datetime | None
    run_id: str
    awaited_events: list[AwaitedEvent] = field(default_factory=list)
    kept_events: int = 0
    deadline: datetime | None = None
    delayed_until: datetime | None = None
    usage: list[ModelUsage] = field(default_factory=list, kw_only=True)


@dataclass(frozen=True)
class EventReceipt:
    """A thread has got an event. It keeps one that was not `awaited`, and drops a `repeat`."""

    thread: str
    awaited: bool
    repeat: bool


@dataclass(frozen=True)
class Tick:
    """A time at which a schedule was due. With an `error` it started no run, and names an earlier tick's."""

    at: datetime | None
    thread: str
    run_id: str
    error: StepmeshError | None


@dataclass(frozen=True)
class Schedule:
    """It has no `next_tick_at` while it is paused, or once it has ended."""

    id: str
    cron: str
    time_zone: str
    ends_at: datetime | None
    paused: bool
    graph: str
    thread: str
    input: Any
    keep_threads: bool
    metadata: dict[str, Any]
    created_at: datetime | None
    updated_at: datetime | None
    next_tick_at: datetime | None
    last_tick: Tick | None


@dataclass(frozen=True)
class Delivery:
    """The call of a run's webhook, with all its tries. `origin` is the webhook's scheme and host."""

    id: str
    thread: str
    run_id: str
    origin: str
    status: str
    tries: int
    last_failure: str
    created_at: datetime | None
    last_try_at: datetime | None
    next_try_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """At most `concurrency` tasks run at once, and at most `rate` start in any `per` seconds. 0 means no limit."""

    concurrency: int = 0
    rate: int = 0
    per: float | timedelta = 0


@dataclass(frozen=True)
class Limit:
    """A limit, with how many tasks run under it and wait for it."""

    name: str
    node: str
    tool: str
    pool: str
    graph: str
    total: Allowance | None
    key: str
    per_key: Allowance | None
    running: int
    waiting: int


@dataclass(frozen=True)
class Item:
    """An entry of the long-term store. It has a `score` only in a search by meaning, if it is embedded."""

    path: tuple[str, ...]
    key: str
    value: Any
    created_at: datetime | None
    updated_at: datetime | None
    expires_at: datetime | None
    score: float | None = None


@dataclass(frozen=True)
class User:
    """An end user, as a project's auth described them."""

    identity: str
    permissions: list[str]
    details: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class TaskInfo:
    """`task_id` stays the same across retries, lost workers and resumes: use it as an idempotency key.

    A task that was pending when its thread was copied or imported gets a new one, which its history does not show.
    """

    graph: str
    version: str
    node: str
    thread: str
    temporary: bool
    run_id: str
    checkpoint_id: str
    checkpoint_ns: str
    task_id: str
    step: int
    remaining_steps: int
    attempt: int
    execution: int
    worker: str
    context: Any = field(repr=False)
    state: dict[str, Any] = field(repr=False)
    failure: StepmeshError | None
    user: User | None = None
