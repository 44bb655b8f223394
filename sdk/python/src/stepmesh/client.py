"""Clients that run graphs on a mesh, and read and edit their threads.

A client that has reached the mesh once rides out restarts: calls are repeated safely, and waits
and streams carry on where they were. One client may be shared by threads and by event loops.
"""

from typing import Self

from stepmesh._operations import Operations
from stepmesh._plans import async_iterator, awaitable, blocking, iterator
from stepmesh.store import AsyncStore, Store, through


class Client(Operations):
    """With no arguments, it takes its settings from the environment."""

    invoke = blocking(Operations._invoke)
    stream = iterator(Operations._stream)
    start = blocking(Operations._start)
    join = blocking(Operations._join)
    watch = iterator(Operations._watch)
    run = blocking(Operations._run)
    runs = iterator(Operations._runs)
    cancel = blocking(Operations._cancel)
    drain = blocking(Operations._drain)
    state = blocking(Operations._state)
    update_state = blocking(Operations._update_state)
    history = iterator(Operations._history)
    put_thread = blocking(Operations._put_thread)
    thread = blocking(Operations._thread)
    threads = iterator(Operations._threads)
    count_threads = blocking(Operations._count_threads)
    copy_thread = blocking(Operations._copy_thread)
    delete_thread = blocking(Operations._delete_thread)
    export_thread = blocking(Operations._export_thread)
    import_thread = blocking(Operations._import_thread)
    register_graph = blocking(Operations._register_graph)
    graphs = blocking(Operations._graphs)
    spec = blocking(Operations._spec)
    set_current_version = blocking(Operations._set_current_version)
    retire_version = blocking(Operations._retire_version)
    tools = blocking(Operations._tools)
    call_tool = blocking(Operations._call_tool)
    delete_tool = blocking(Operations._delete_tool)
    workers = blocking(Operations._workers)
    explain = blocking(Operations._explain)
    diagnose = blocking(Operations._diagnose)
    send_event = blocking(Operations._send_event)
    create_schedule = blocking(Operations._create_schedule)
    update_schedule = blocking(Operations._update_schedule)
    schedule = blocking(Operations._schedule)
    schedules = iterator(Operations._schedules)
    delete_schedule = blocking(Operations._delete_schedule)
    deliveries = iterator(Operations._deliveries)
    resend = blocking(Operations._resend)
    webhook_secret = blocking(Operations._webhook_secret)
    set_webhook_secret = blocking(Operations._set_webhook_secret)
    set_limit = blocking(Operations._set_limit)
    limits = blocking(Operations._limits)
    delete_limit = blocking(Operations._delete_limit)

    @property
    def store(self) -> Store:
        return Store(through(self._connection))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(Operations):
    """Client's methods, as coroutines and async iterators."""

    invoke = awaitable(Operations._invoke)
    stream = async_iterator(Operations._stream)
    start = awaitable(Operations._start)
    join = awaitable(Operations._join)
    watch = async_iterator(Operations._watch)
    run = awaitable(Operations._run)
    runs = async_iterator(Operations._runs)
    cancel = awaitable(Operations._cancel)
    drain = awaitable(Operations._drain)
    state = awaitable(Operations._state)
    update_state = awaitable(Operations._update_state)
    history = async_iterator(Operations._history)
    put_thread = awaitable(Operations._put_thread)
    thread = awaitable(Operations._thread)
    threads = async_iterator(Operations._threads)
    count_threads = awaitable(Operations._count_threads)
    copy_thread = awaitable(Operations._copy_thread)
    delete_thread = awaitable(Operations._delete_thread)
    export_thread = awaitable(Operations._export_thread)
    import_thread = awaitable(Operations._import_thread)
    register_graph = awaitable(Operations._register_graph)
    graphs = awaitable(Operations._graphs)
    spec = awaitable(Operations._spec)
    set_current_version = awaitable(Operations._set_current_version)
    retire_version = awaitable(Operations._retire_version)
    tools = awaitable(Operations._tools)
    call_tool = awaitable(Operations._call_tool)
    delete_tool = awaitable(Operations._delete_tool)
    workers = awaitable(Operations._workers)
    explain = awaitable(Operations._explain)
    diagnose = awaitable(Operations._diagnose)
    send_event = awaitable(Operations._send_event)
    create_schedule = awaitable(Operations._create_schedule)
    update_schedule = awaitable(Operations._update_schedule)
    schedule = awaitable(Operations._schedule)
    schedules = async_iterator(Operations._schedules)
    delete_schedule = awaitable(Operations._delete_schedule)
    deliveries = async_iterator(Operations._deliveries)
    resend = awaitable(Operations._resend)
    webhook_secret = awaitable(Operations._webhook_secret)
    set_webhook_secret = awaitable(Operations._set_webhook_secret)
    set_limit = awaitable(Operations._set_limit)
    limits = awaitable(Operations._limits)
    delete_limit = awaitable(Operations._delete_limit)

    @property
    def store(self) -> AsyncStore:
        return AsyncStore(through(self._connection))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()
