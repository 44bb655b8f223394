"""A scenario for the projects that turn some routes off."""

import uuid


def check_which_routes_are_served(connect):
    http = connect.http()
    id = str(uuid.uuid4())
    run = {"assistant_id": "noop", "input": {"messages": []}, "if_not_exists": "create"}
    replies = {
        "create a thread": http.post("/threads", json={"thread_id": id}),
        "run on it": http.post(f"/threads/{id}/runs/wait", json=run),
        "list its runs": http.get(f"/threads/{id}/runs"),
        "read its state": http.get(f"/threads/{id}/state"),
        "run with no thread": http.post("/runs/wait", json=run),
        "find assistants": http.post("/assistants/search", json={}),
    }
    return {what: reply.status_code for what, reply in replies.items()}
