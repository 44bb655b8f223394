"""Runs a node's routers again, since a server does not show where they have led."""

import functools
from collections.abc import Iterator
from typing import Any

from langgraph.runtime import Runtime

from stepmesh import _threads
from stepmesh._loading import cause_of
from stepmesh.langgraph._importing._reach import is_framework
from stepmesh.langgraph._importing._source import LeftOut
from stepmesh.langgraph._private import (
    CONF,
    MISSING,
    ChannelWrite,
    LazyAtomicCounter,
    PregelScratchpad,
    PregelTaskWrites,
    ensure_config,
    keys,
    local_read,
)
from stepmesh.langgraph._settings import RunSettings
from stepmesh.langgraph._shape import Shape, Writes


def _routers(shape: Shape, node: str) -> Iterator[Any]:
    return (branch.path for branch in shape.graph.builder.branches.get(node, {}).values())


def has_own_routers(shape: Shape, node: str) -> bool:
    """Whether any is the author's, and so may call a model. Those of LangChain's agents only read the state."""
    return not all(is_framework(getattr(router, "func", None) or router.afunc) for router in _routers(shape, node))


def routes(shape: Shape, settings: RunSettings, values: dict[str, Any], step: int, node: str, writes: Writes) -> Writes:
    """Gives the writes of a node's routers. `values` and `step` are those of the checkpoint before the node."""
    routed: list[tuple[str, Any]] = []
    channels = {key: channel.load(values.get(key, MISSING)) for key, channel in shape.channels.items()}
    config = ensure_config(shape.graph.config, settings.config())
    scratchpad = PregelScratchpad(
        step=step + 1,
        stop=step + 1 + config["recursion_limit"],
        call_counter=LazyAtomicCounter(),
        interrupt_counter=LazyAtomicCounter(),
        resume=[],
        get_null_resume=lambda consume: None,
        subgraph_counter=LazyAtomicCounter(),
    )
    own = PregelTaskWrites(path=(), name=node, writes=writes, triggers=())
    config[CONF][keys.CONFIG_KEY_SEND] = routed.extend
    config[CONF][keys.CONFIG_KEY_READ] = functools.partial(local_read, scratchpad, channels, shape.managed, own)
    try:
        config[CONF][keys.CONFIG_KEY_RUNTIME] = Runtime(context=settings.fitted_context(shape.graph.context_schema))
        for writer in shape.graph.nodes[node].flat_writers:
            if not isinstance(writer, ChannelWrite):
                _threads.on_loop(writer.ainvoke(dict(writes), config))
    except Exception as error:
        raise LeftOut(
            f"the server does not show where {node!r} has led, and its router fails: {cause_of(error)}"
        ) from None
    return routed
