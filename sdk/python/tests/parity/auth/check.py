"""A project with `auth`. Each function returns what a client sees."""

from web import status


def signed_in(connect, *names):
    return [connect(Authorization=f"Bearer {name}") for name in names]


def check_a_stranger_is_refused(connect):
    c = connect()
    return [status(c.threads.search), status(c.threads.create), status(c.runs.wait, None, "whoami", input={})]


def check_the_node_knows_its_user(connect):
    (u1,) = signed_in(connect, "u1")
    return u1.runs.wait(u1.threads.create()["thread_id"], "whoami", input={})["out"]


def check_a_caller_cannot_claim_to_be_another(connect):
    (u2,) = signed_in(connect, "u2")
    claim = {"langgraph_auth_user": {"identity": "u1", "team": "team of u1"}, "langgraph_auth_user_id": "u1"}
    return u2.runs.wait(None, "whoami", input={}, config={"configurable": claim})["out"]


def check_a_factory_knows_its_user(connect):
    return [c.runs.wait(None, "by_user", input={})["out"] for c in signed_in(connect, "u1", "u2")]


def check_threads_are_listed_by_owner(connect):
    u3, u4 = signed_in(connect, "u3", "u4")
    made = u3.threads.create(metadata={"owner": "u4", "topic": "tea"})
    return [
        made["metadata"],
        len(u3.threads.search()),
        len(u4.threads.search()),
        u3.threads.count(),
        u4.threads.count(),
    ]


def check_anothers_thread_does_not_exist(connect):
    u5, u6 = signed_in(connect, "u5", "u6")
    t = u5.threads.create()["thread_id"]
    u5.runs.wait(t, "whoami", input={})
    run = u5.runs.list(t)[0]["run_id"]
    return {
        "get": status(u6.threads.get, t),
        "state": status(u6.threads.get_state, t),
        "edit": status(u6.threads.update_state, t, {"out": "changed"}),
        "label": status(u6.threads.update, t, metadata={"topic": "changed"}),
        "start": status(u6.runs.create, t, "whoami", input={}),
        "run": status(u6.runs.get, t, run),
        "delete": status(u6.threads.delete, t),
        "afterwards": u5.threads.get_state(t)["values"],
    }


def check_a_handler_can_forbid(connect):
    return [status(c.assistants.create, "whoami") for c in signed_in(connect, "u1", "admin")]


def check_the_store_is_guarded(connect):
    u7, u8 = signed_in(connect, "u7", "u8")
    return [
        status(u7.store.put_item, ["u7", "notes"], "one", {"text": "mine"}),
        status(u8.store.get_item, ["u7", "notes"], "one"),
        status(u8.store.search_items, ["u7"]),
        status(u8.store.delete_item, ["u7", "notes"], "one"),
        u7.store.get_item(["u7", "notes"], "one")["value"],
    ]
