"""Leaves out the tests that the installed LangGraph is too old for, and says so."""

import importlib.metadata

from packaging.version import Version

INSTALLED = Version(importlib.metadata.version("langgraph"))

_NO_SCHEMA = "interrupt() takes no response_schema"
_NO_NEXT = "natively, a node that pauses a second time is missing from `next`"
_RUN_AGAIN = "natively, a finished node of a subgraph runs again on a resume"

# The start of a test's name, the oldest release on which it is known to pass, and what is wrong before that.
_NEEDS = [
    *(
        (f"test_as_on_the_server[{layout}-history-{scenario}", "1.2.14", _NO_SCHEMA)
        for layout in ("one_process", "two_of_each", "on_postgres")
        for scenario in ("an_answer_that_does_not_fit", "a_question_shows_its_schema")
    ),
    ("test_an_answer_that_does_not_fit", "1.2.14", _NO_SCHEMA),
    ("test_a_default_that_does_not_fit", "1.2.14", _NO_SCHEMA),
    ("test_bad_answer_raises", "1.2.14", _NO_SCHEMA),
    ("test_same_as_native[typed_answer-", "1.2.14", _NO_SCHEMA),
    ("test_same_as_native[context_and_config-", "1.2.4", "natively, a call's `configurable` replaces the graph's"),
    ("test_same_as_native[repeated_interrupts-", "1.2.14", _NO_NEXT),
    ("test_same_as_native[entrypoint_with_resume_and_previous-", "1.2.14", _NO_NEXT),
    ("test_same_as_native[subgraph_node-", "1.2.18", _RUN_AGAIN),
    ("test_same_as_native[subgraphs_by_send-", "1.2.18", _RUN_AGAIN),
    ("test_same_as_native[two_deep_inside_a_node-", "1.2.18", _RUN_AGAIN),
    ("test_same_as_native[two_graphs_in_parallel_tools-", "1.2.18", _RUN_AGAIN),
    ("test_same_as_native[tasks_and_graphs_inside_each_other-", "1.2.18", _RUN_AGAIN),
    *(
        (f"test_same_as_native[{scenario}-{style}]", "1.2.25", reason)
        for scenario, reason in [
            ("error_handler", "natively, a stream raises the error that was handled"),
            ("human_approves_rejects_and_edits", "its LangChain changes a message that was already streamed"),
        ]
        for style in ("stream", "astream")
    ),
]
_LEFT_OUT = {name: reason for name, oldest, reason in _NEEDS if INSTALLED < Version(oldest)}


def pytest_collection_modifyitems(config, items):
    left_out = [item for item in items if item.name.startswith(tuple(_LEFT_OUT))]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def pytest_terminal_summary(terminalreporter):
    for name, reason in _LEFT_OUT.items():
        terminalreporter.write_line(f"Left out on LangGraph {INSTALLED}: {name}* ({reason})")
