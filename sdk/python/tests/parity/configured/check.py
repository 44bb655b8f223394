"""A project with `store` and `http`. Each function returns what a client sees."""


def check_a_node_searches_by_meaning(connect):
    return connect().runs.wait(None, "recall", input={})["out"]


def check_a_client_searches_by_meaning(connect):
    store = connect().store
    for key, text, kind in [("a", "jazz in the rain", "old"), ("b", "nut roast", "new"), ("c", "jazz jazz", "new")]:
        store.put_item(["by-http"], key, {"text": text, "kind": kind, "note": "nut nut nut"})

    def found(**options):
        return [[item["key"], round(item["score"], 3)] for item in store.search_items(["by-http"], **options)["items"]]

    seen = [
        found(query="jazz"),
        found(query="rain", filter={"kind": "new"}, limit=1),
        found(query="jazz", offset=1, limit=1),
    ]
    store.put_item(["by-http"], "c", {"text": "rain", "kind": "new"})
    store.delete_item(["by-http"], "a")
    return [*seen, found(query="rain")]


def check_listed_headers_reach_the_node(connect):
    return connect(**{"x-tenant": "shop", "x-other": "not listed"}).runs.wait(None, "tenant", input={})["out"]


def check_a_factory_takes_the_runtime(connect):
    return connect().runs.wait(None, "by_runtime", input={})["out"]


def check_the_projects_own_routes(connect):
    reply = connect.http().post("/echo/caf%C3%A9?q=1", json={"n": 2}).raise_for_status()
    return [reply.status_code, reply.headers["x-served-by"], reply.json()]


def check_the_projects_origins(connect):
    def allowed(origin):
        headers = {"origin": origin, "access-control-request-method": "POST"}
        return connect.http().options("/threads", headers=headers).headers.get("access-control-allow-origin")

    return [allowed("http://localhost:5173"), allowed("http://localhost:6000")]
