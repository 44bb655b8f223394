"""The switches of "http". Each function returns what a client sees."""

from web import status

PREFIX = "/api"


def bearer(name):
    return {"authorization": f"Bearer {name}"}


def check_a_run_below_the_prefix(connect):
    c = connect(PREFIX, **bearer("u1"))
    return c.runs.wait(c.threads.create()["thread_id"], "whoami", input={})["out"]


def check_own_routes_authenticate(connect):
    paths = ("/me", "/inner/me")
    refused = [connect.http(PREFIX).get(path).status_code for path in paths]
    return [refused, [connect.http(PREFIX, **bearer("u1")).get(path).json() for path in paths]]


def check_auth_comes_before_middleware(connect):
    clients = [connect.http(PREFIX), connect.http(PREFIX, **bearer("u1"))]
    replies = [reply for http in clients for reply in (http.post("/threads", json={}), http.get("/me"))]
    return [[reply.status_code, reply.headers.get("x-user")] for reply in replies]


def check_get_client_in_a_route_acts_for_the_project(connect):
    for name in ("u2", "u3"):
        connect(PREFIX, **bearer(name)).threads.create()
    owners = connect.http(PREFIX, **bearer("u2")).get("/owners").json()
    return ["u2" in owners, "u3" in owners]


def check_disabled_routes(connect):
    c = connect(PREFIX, **bearer("u1"))
    http = connect.http(PREFIX, **bearer("u1"))
    return {
        "store": [status(c.store.put_item, ["a"], "b", {}), status(c.store.search_items, ["a"])],
        "assistants": [status(c.assistants.search), status(c.assistants.create, "whoami")],
        "meta": [http.get(path).status_code for path in ("/ok", "/info", "/openapi.json")],
        "threads": status(c.threads.search),
    }


def check_preflights(connect):
    def preflight(origin, method="POST", header="authorization", path="/threads"):
        asked = {"origin": origin, "access-control-request-method": method, "access-control-request-headers": header}
        reply = connect.http(PREFIX).options(path, headers=asked)
        names = ("allow-origin", "allow-credentials", "max-age")
        # A browser needs all of these. Servers differ in whether they also say so by the status.
        allowed = [
            reply.is_success,
            method in reply.headers.get("access-control-allow-methods", ""),
            header in reply.headers.get("access-control-allow-headers", ""),
        ]
        return all(allowed) and [reply.headers.get(f"access-control-{name}") for name in names]

    return [
        preflight("https://shop.example"),
        preflight("https://eu.shop.example", "GET", path="/me"),
        preflight("https://eu.shop.example.other.example"),
        preflight("https://shop.example", method="DELETE"),
        preflight("https://shop.example", header="x-other"),
    ]


def check_an_allowed_page_reads_answers_and_refusals(connect):
    origin = {"origin": "https://shop.example"}
    signed_in = connect.http(PREFIX, **origin, **bearer("u1"))
    stranger = connect.http(PREFIX, **origin)
    replies = [signed_in.post("/threads", json={}), signed_in.get("/me"), stranger.post("/threads", json={})]
    return [
        [
            reply.status_code,
            reply.headers.get("access-control-allow-origin"),
            "x-user" in reply.headers.get("access-control-expose-headers", ""),
        ]
        for reply in replies
    ]
