"""History, nested graphs and edits. Each function returns what a client sees."""

import uuid

from web import status

EMPTY = {"log": []}


def thread(c, **options):
    return c.threads.create(**options)["thread_id"]


def after(c, graph, input=EMPTY, **options):
    t = thread(c)
    c.runs.wait(t, graph, input=input, raise_error=False, **options)
    return t


def outline(state):
    return [state["metadata"]["source"], state["metadata"]["step"], state["next"], state["values"]]


def tasks(state):
    return [
        [task["name"], task["path"], task["result"], [asked["value"] for asked in task["interrupts"]]]
        for task in state["tasks"]
    ]


def inner_of(c, t):
    return c.threads.get_state(t, subgraphs=True)["tasks"][0]["state"]


def check_history_keeps_results(connect):
    c = connect()
    return [tasks(state) for state in c.threads.get_history(after(c, "letters"))]


def check_sends_have_paths_and_come_first(connect):
    c = connect()
    return [[state["next"], tasks(state)] for state in c.threads.get_history(after(c, "fan"))]


def check_history_keeps_an_answered_question(connect):
    c = connect()
    t = after(c, "asker")
    c.runs.wait(t, "asker", command={"resume": "yes"})
    history = c.threads.get_history(t)
    named = c.threads.get_state(t, checkpoint=history[1]["checkpoint"])
    return [[state["next"], tasks(state), len(state["interrupts"])] for state in [*history, named]]


def check_history_keeps_a_failure(connect):
    c = connect()
    t = after(c, "flaky")
    c.threads.update_state(t, {"fixed": True}, as_node="a")
    c.runs.wait(t, "flaky")
    return [["not yet" in (task["error"] or "") for task in state["tasks"]] for state in c.threads.get_history(t)]


def check_history_by_get(connect):
    c = connect()
    t = after(c, "letters")
    newest = connect.http().get(f"/threads/{t}/history", params={"limit": 2}).json()
    older = connect.http().get(f"/threads/{t}/history", params={"before": newest[1]["checkpoint_id"], "limit": 2})
    return [[outline(state) for state in page] for page in (newest, older.json())]


def check_checkpoint_events_name_their_tasks(connect):
    c = connect()
    parts = list(c.runs.stream(thread(c), "fan", input=EMPTY, stream_mode=["checkpoints", "tasks"]))
    started = {part.data["id"]: part.data["triggers"] for part in parts if "triggers" in (part.data or {})}
    saved = [part.data for part in parts if part.event == "checkpoints"]
    return [[data["next"], [[task["name"], started.get(task["id"])] for task in data["tasks"]]] for data in saved]


def nested_state(connect, graph):
    c = connect()
    t = after(c, graph, {})
    inner = inner_of(c, t)
    history = c.threads.get_history(t, checkpoint={"checkpoint_ns": inner["checkpoint"]["checkpoint_ns"]})
    outer = c.threads.get_state(t)
    parents = inner["metadata"]["parents"] == {"": outer["checkpoint_id"]}
    return [outline(inner), tasks(inner), parents, [outline(state) for state in history]]


def check_an_added_graph_has_state_and_history(connect):
    return nested_state(connect, "added")


def check_an_invoked_graph_has_state_and_history(connect):
    return nested_state(connect, "invoked")


def nested_edit(connect, graph):
    c = connect()
    t = after(c, graph, {})
    c.threads.update_state(t, {"draft": "second"}, checkpoint=inner_of(c, t)["checkpoint"])
    return [outline(inner_of(c, t)), c.runs.wait(t, graph, command={"resume": "ok"})]


def check_an_added_graph_takes_edits(connect):
    return nested_edit(connect, "added")


def check_an_invoked_graph_takes_edits(connect):
    return nested_edit(connect, "invoked")


def check_an_invoked_graph_has_messages_of_its_own(connect):
    c = connect()
    t = after(c, "chatting")
    more = {"messages": [{"role": "assistant", "content": "anyone?"}]}
    c.threads.update_state(t, more, checkpoint=inner_of(c, t)["checkpoint"])
    shown = [[message["type"], message["content"]] for message in inner_of(c, t)["values"]["messages"]]
    return [shown, c.runs.wait(t, "chatting", command={"resume": "me"})]


def check_a_fork_rewinds_an_invoked_graph(connect):
    c = connect()
    t = after(c, "invoked")
    c.runs.wait(t, "invoked", command={"resume": "once"})
    point = next(state["checkpoint"] for state in c.threads.get_history(t) if state["next"] == ["before"])
    asked = c.runs.wait(t, "invoked", checkpoint=point)["__interrupt__"][0]["value"]
    return [asked, c.runs.wait(t, "invoked", command={"resume": "twice"})]


def check_a_checkpoint_is_copied_and_run_again(connect):
    c = connect()
    t = after(c, "letters")
    point = next(state["checkpoint"] for state in c.threads.get_history(t) if state["next"] == ["b"])
    c.threads.update_state(t, None, as_node="__copy__", checkpoint=point)
    return [outline(c.threads.get_state(t)), c.runs.wait(t, "letters")]


def check_a_copy_takes_updates(connect):
    c = connect()
    t = after(c, "letters")
    point = next(state["checkpoint"] for state in c.threads.get_history(t) if state["next"] == ["b"])
    c.threads.update_state(t, [[{"log": ["edited"]}, "b"]], as_node="__copy__", checkpoint=point)
    return [outline(c.threads.get_state(t)), c.runs.wait(t, "letters")]


def check_an_edit_as_input_and_as_the_end(connect):
    c = connect()
    t = thread(c, graph_id="letters")
    c.threads.update_state(t, {"log": ["given"]}, as_node="__input__")
    as_input = [outline(c.threads.get_state(t)), c.runs.wait(t, "letters", interrupt_before=["b"])]
    c.threads.update_state(t, None, as_node="__end__")
    return [as_input, outline(c.threads.get_state(t))]


def update(node, **more):
    return {"values": {"log": [f"old {node}"]}, "as_node": node} | more


def check_a_thread_starts_from_supersteps(connect):
    c = connect()
    made = c.threads.create(graph_id="letters", supersteps=[{"updates": [update("a")]}, {"updates": [update("b")]}])
    t = made["thread_id"]
    return [[outline(state) for state in c.threads.get_history(t)], c.runs.wait(t, "letters")]


def check_a_superstep_has_several_updates(connect):
    c = connect()
    t = thread(c, graph_id="pair", supersteps=[{"updates": [update("a"), update("b")]}])
    return [outline(c.threads.get_state(t)), c.runs.wait(t, "pair")]


def check_a_superstep_has_a_command(connect):
    c = connect()
    command = {"update": {"log": ["told"]}, "goto": "c"}
    t = thread(c, graph_id="letters", supersteps=[{"updates": [update("a", values=None, command=command)]}])
    return outline(c.threads.get_state(t))


def check_bad_supersteps_are_refused(connect):
    return status(connect().threads.create, graph_id="letters", supersteps=[{"updates": [update("nobody")]}]) != "ok"


def check_a_command_is_a_threads_first_input(connect):
    c = connect()
    # LangGraph applies the update twice.
    return sorted(set(c.runs.wait(thread(c), "letters", command={"update": {"log": ["given"]}, "goto": "c"})["log"]))


def check_durability_exit_leaves_one_checkpoint(connect):
    c = connect()
    threads = [after(c, "letters", durability="exit"), after(c, "letters", durability="sync")]
    return [[outline(state) for state in c.threads.get_history(t)] for t in threads]


def check_an_answer_that_does_not_fit_leaves_the_question(connect):
    c = connect()
    t = after(c, "strict")
    refused = c.runs.wait(t, "strict", command={"resume": "many"}, raise_error=False)
    events = [part.event for part in c.runs.stream(t, "strict", command={"resume": "some"})]
    still = [asked["value"] for asked in c.threads.get_state(t)["interrupts"]]
    run = c.runs.list(t)[0]["status"]
    return [list(refused), "error" in events, run, still, c.runs.wait(t, "strict", command={"resume": 3})]


def check_a_question_shows_its_schema(connect):
    c = connect()
    questions = [c.threads.get_state(after(c, graph))["interrupts"][0] for graph in ("strict", "asker")]
    return [question | {"id": None} for question in questions]


def check_history_keeps_a_failure_that_was_got_over(connect):
    c = connect()
    t = after(c, "second_try", {"log": [uuid.uuid4().hex]})
    c.runs.wait(t, "second_try")
    errors = [[task["error"] for task in state["tasks"]] for state in c.threads.get_history(t)]
    return [["not yet" in (error or "") for error in some] for some in errors]
