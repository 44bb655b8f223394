"""What a caller may say about a run, and the request that is made of it."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, TypedDict

from stepmesh import _wire, types
from stepmesh._json import encode, encode_optional
from stepmesh.v1 import thread_pb2


class WaitingOptions(TypedDict, total=False):
    """Times are in seconds. `default_answer` is what a question gets at its `question_timeout`."""

    delay: float | timedelta
    timeout: float | timedelta
    question_timeout: float | timedelta
    default_answer: Any
    webhook: str
    priority: int


class ScheduledOptions(WaitingOptions, total=False):
    """Those options of a run that a schedule's runs can have too."""

    thread: str
    version: str
    update: Mapping[str, Any]
    goto: types.Goto
    context: Any
    config: Mapping[str, Any]
    metadata: Mapping[str, Any]
    token_budget: int
    recursion_limit: int
    max_concurrency: int
    interrupt_before: Sequence[str]
    interrupt_after: Sequence[str]
    own_settings: bool
    keep_settings: bool
    keep_pause: bool
    if_busy: Literal["reject", "enqueue", "interrupt", "rollback"]
    modes: Sequence[types.StreamMode]
    subgraphs: bool


class RunOptions(ScheduledOptions, total=False):
    """With no input, `resume`, `answers`, `update` or `goto`, a run continues its thread.

    `if_unchanged` is the `stamp` of the state that the run was decided on, and `decider` names who decided.
    """

    resume: Any
    answers: Mapping[str, Any]
    checkpoint: types.Checkpoint | str
    if_unchanged: str
    decider: str
    idempotency_key: str
    cancel_on_disconnect: bool


def waiting_fields(options: Mapping[str, Any], encoder: _wire.Encoder = encode) -> thread_pb2.RunRequest:
    """Gives a request that has only the fields of WaitingOptions."""
    default = options.get("default_answer", types.NO_DEFAULT)
    return thread_pb2.RunRequest(
        delay=_wire.duration(options.get("delay")),
        timeout=_wire.duration(options.get("timeout")),
        question_timeout=_wire.question_timeout(options.get("question_timeout"), default, encoder),
        webhook=options.get("webhook"),
        priority=options.get("priority"),
    )


def run_request(graph: str, input: Any, options: RunOptions) -> thread_pb2.RunRequest:
    if unknown := options.keys() - RunOptions.__optional_keys__:
        raise TypeError(f"unknown option {min(unknown)!r}; a run takes {', '.join(RunOptions.__annotations__)}")
    request = thread_pb2.RunRequest(
        graph=graph,
        thread_id=options.get("thread"),
        version=options.get("version"),
        input=encode_optional(input, "the input"),
        checkpoint=_wire.reference(options.get("checkpoint")),
        context=encode_optional(options.get("context"), "the context"),
        config=encode_optional(options.get("config"), "the config"),
        metadata=encode_optional(options.get("metadata"), "the metadata"),
        token_budget=options.get("token_budget"),
        recursion_limit=options.get("recursion_limit"),
        max_concurrency=options.get("max_concurrency"),
        interrupt_before=options.get("interrupt_before"),
        interrupt_after=options.get("interrupt_after"),
        own_settings=options.get("own_settings", False),
        keep_settings=options.get("keep_settings", False),
        keep_pause=options.get("keep_pause", False),
        if_unchanged=options.get("if_unchanged"),
        decider=_wire.decider_named(options.get("decider", "")),
        if_busy=_wire.choice(thread_pb2.BusyStrategy, options.get("if_busy", ""), "if_busy"),
        # With a key, the request can be repeated when its answer is lost.
        idempotency_key=options.get("idempotency_key") or uuid.uuid4().hex,
        stream_modes=_wire.modes(options.get("modes", ())),
        stream_subgraphs=options.get("subgraphs", False),
    )
    request.MergeFrom(waiting_fields(options))
    if "resume" in options:
        request.command.resume = encode(options["resume"], "the answer")
    for interrupt, answer in sorted(options.get("answers", {}).items()):
        request.command.answers.add(interrupt_id=interrupt, value=encode(answer, "an answer"))
    if "update" in options:
        request.command.update = encode(options["update"], "the update")
    _wire.add_targets(request.command, options.get("goto", ()))
    return request
