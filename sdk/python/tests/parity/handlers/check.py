"""`auth` in detail, behind a project's own middleware. Each function returns what a client sees."""

import json

from web import status


def bearer(name):
    return {"authorization": f"Bearer {name}"}


def refusal(reply):
    return [reply.status_code, reply.json()["detail"]]


def check_what_authenticate_raises(connect):
    replies = [connect.http(**bearer("banned")).post("/threads", json={}), connect.http().post("/threads", json={})]
    crashed = connect.http(**bearer("crash")).post("/threads", json={})
    return [*map(refusal, replies), crashed.status_code, "swordfish" in crashed.text]


def check_the_most_specific_handler_decides(connect):
    http = connect.http(**bearer("u1"))
    c = connect(**bearer("u1"))
    assistant = c.assistants.create("whoami")["assistant_id"]
    t = c.threads.create()["thread_id"]
    return [
        refusal(http.delete(f"/assistants/{assistant}")),
        refusal(http.patch(f"/assistants/{assistant}", json={"name": "other"})),
        refusal(http.delete(f"/threads/{t}")),
        status(connect(**bearer("writer")).threads.delete, t),
    ]


def check_a_handler_writes_metadata(connect):
    c = connect(**bearer("u2"))
    made = c.threads.create(metadata={"topic": "tea"})
    updated = c.threads.update(made["thread_id"], metadata={"topic": "jam"})
    run = c.runs.create(made["thread_id"], "whoami", input={})
    return [made["metadata"], updated["metadata"], run["metadata"].get("create_run")]


def check_filters_and_their_operators(connect):
    kinds = {"red": ["a", "b"], "green": ["b", "c"], "blue": []}
    c = connect(**bearer("u3"))
    made = [
        c.threads.create(metadata={"colour": colour, "tags": tags, "search": "u3"}) for colour, tags in kinds.items()
    ]

    def allowed(rule):
        c = connect(**bearer("u3"), **{"x-filter": json.dumps(rule)})
        found = sorted(thread["metadata"]["colour"] for thread in c.threads.search(metadata={"search": "u3"}))
        return [found, [status(c.threads.get, thread["thread_id"]) for thread in made]]

    rules = [
        {"colour": "red"},
        {"colour": {"$eq": "green"}},
        {"tags": {"$contains": "b"}},
        {"tags": {"$contains": ["a", "b"]}},
        {"colour": "red", "tags": {"$contains": "c"}},
        {"$or": [{"colour": "blue"}, {"tags": {"$contains": "a"}}]},
        {"missing": "key"},
        {},
    ]
    return [allowed(rule) for rule in rules]


def check_assistants_are_their_owners(connect):
    u4 = connect(**bearer("u4"))
    u5 = connect(**bearer("u5"))
    made = u4.assistants.create("by_user", metadata={"owner": "u5"})
    id = made["assistant_id"]
    reads = [u5.assistants.get, u5.assistants.get_graph, u5.assistants.get_schemas, u5.assistants.get_subgraphs]
    return {
        "metadata": made["metadata"],
        "found": [len(u4.assistants.search()), len(u5.assistants.search())],
        "reads": [status(read, id) for read in reads],
        "runs": [status(c.runs.create, None, id, input={}) for c in (u4, u5)],
    }


def check_a_handler_moves_store_paths(connect):
    u6 = connect(**bearer("u6")).store
    u7 = connect(**bearer("u7")).store
    u6.put_item(["notes"], "one", {"text": "of u6"})
    u7.put_item(["notes"], "one", {"text": "of u7"})
    got = u6.get_item(["notes"], "one")
    u6.delete_item(["notes"], "one")
    found = [[[item["namespace"], item["value"]] for item in store.search_items([])["items"]] for store in (u6, u7)]
    return [got["namespace"], got["value"], found, u7.list_namespaces()]


def check_the_user_in_a_node(connect):
    c = connect(**bearer("writer1"))
    return [c.runs.wait(None, "whoami", input={}, context=context)["out"] for context in (None, {"user_id": "given"})]


def check_get_client_acts_for_the_runs_user(connect):
    c = connect(**bearer("u8"))
    return [c.runs.wait(None, "lists", input={})["out"], [i["namespace"] for i in c.store.search_items([])["items"]]]


def check_middleware_comes_before_auth(connect):
    stopped = connect.http(**{"x-stop": "1"}).post("/threads", json={})
    replies = [connect.http(**headers).post("/threads", json={}) for headers in ({}, bearer("u1"))]
    return [stopped.status_code, stopped.text, [[r.status_code, r.headers.get("x-knew-user")] for r in replies]]


def check_a_run_streams_through_middleware(connect):
    parts = connect(**bearer("u1")).runs.stream(None, "by_user", input={})
    return [part.data for part in parts if part.event == "values"]


def check_own_routes_are_open(connect):
    return [connect.http(**headers).get("/greeting").json() for headers in ({}, bearer("u1"))]


def check_the_meta_routes_are_open(connect):
    return [connect.http().get(path).status_code for path in ("/ok", "/info", "/openapi.json")]


def check_a_long_stream(connect):
    reply = connect.http().get("/numbers/100")
    return [reply.headers["content-type"], reply.text == "".join(f"data: {n}\n\n" for n in range(100))]


def check_a_large_body_and_repeated_headers(connect):
    body = bytes(range(256)) * 12_000
    reply = connect.http().put("/twice", content=body)
    return [reply.content == body * 2, reply.headers.get_list("set-cookie")]


def check_a_route_that_fails(connect):
    http = connect.http(**bearer("u1"))
    crashed = http.get("/fails/badly")
    return [
        refusal(http.get("/fails/politely")),
        [crashed.status_code, "swordfish" in crashed.text],
        http.get("/numbers/many").status_code,
    ]


def check_routes_that_do_not_exist(connect):
    clients = [connect.http(), connect.http(**bearer("u1"))]
    return [[http.get("/missing").status_code, http.post("/greeting").status_code] for http in clients]
