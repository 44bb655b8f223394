"""`disable_mcp` and `disable_a2a`. Each function returns what a client sees."""


def check_the_protocols_are_off(connect):
    http = connect.http(accept="application/json, text/event-stream")
    assistant = connect().assistants.search()[0]["assistant_id"]
    request = {"jsonrpc": "2.0", "id": 1, "params": {}}
    replies = [
        http.post("/mcp", json=request | {"method": "tools/list"}),
        http.post(f"/a2a/{assistant}", json=request | {"method": "tasks/get"}),
        http.get(f"/a2a/{assistant}/.well-known/agent-card.json"),
        http.get("/.well-known/agent-card.json", params={"assistant_id": assistant}),
    ]
    return [reply.status_code for reply in replies]
