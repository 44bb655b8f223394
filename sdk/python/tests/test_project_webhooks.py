"""A langgraph.json's settings for webhooks, and its auth handlers for crons."""

import asyncio
import json
import uuid
from datetime import UTC, datetime

import pytest
from langgraph_sdk import Auth

from meshes import until
from stepmesh import Client, StepmeshError
from stepmesh._loading import Refused
from stepmesh.langgraph import _webhooks
from stepmesh.langgraph._auth import Guard
from stepmesh.v1 import hook_pb2
from web import Connect, status


def serve(processes, mesh, keys, **env):
    path = processes.folder / "langgraph.json"
    path.write_text(json.dumps({"graphs": {"graph": "hooked:graph"}} | keys))
    return processes.worker(str(path), mesh, **env)


def test_a_path_reaches_the_projects_route_with_its_headers_and_fields(processes, ledger):
    url = {"disable_loopback": False, "require_https": True, "allowed_domains": ["*.invalid"], "allowed_ports": [443]}
    webhooks = {
        "url": url | {"max_url_length": 40},
        "env_prefix": "HOOK_",
        "headers": {"X-Key": "Bearer ${{ env.HOOK_KEY }}"},
        "allowed_fields": ["status", "thread_id"],
    }
    mesh = processes.web_dev()
    keys = {"http": {"app": "hooked:app"}, "webhooks": webhooks}
    serve(processes, mesh, keys, LEDGER=str(ledger.path), HOOK_KEY="sesame")
    with Client(mesh.address) as client:
        client.invoke("graph", {}, thread="t", webhook="/done")
        (noted,) = until(ledger.counts, "the webhook")
        assert json.loads(noted) == ["Bearer sesame", {"status": "success", "thread_id": "t"}]
        for webhook, cause in [
            ("http://a.invalid/", "https"),
            ("https://127.0.0.1/", "domain|host"),
            ("https://a.invalid:444/", "port"),
            ("/" + "x" * 40, "longer than 40"),
        ]:
            with pytest.raises(StepmeshError, match=f"(?i){cause}"):
                client.start("graph", {}, webhook=webhook, delay=3600)


def test_webhooks_can_be_turned_off(processes):
    mesh = processes.dev()
    serve(processes, mesh, {"http": {"disable_webhooks": True}})
    with Client(mesh.address) as client, pytest.raises(StepmeshError, match="turned webhooks off"):
        client.start("graph", {}, webhook=f"http://{mesh.address}/")


@pytest.mark.parametrize(
    ("webhooks", "cause"),
    [
        ({"headers": {"X Key": "a"}}, "a name that HTTP does not allow"),
        ({"headers": {"Webhook-Id": "a"}}, "the mesh sets"),
        ({"headers": {"X": 1}}, "must be a string"),
        ({"headers": {"X": "${{ env.LG_WEBHOOK_LINES }}"}}, "line break"),
        ({"headers": {"X": "${{ env.HOME }}"}}, "HOME, which does not start with .* LG_WEBHOOK_"),
        ({"headers": {"X": "${{ env.LG_WEBHOOK_UNSET }}"}}, "LG_WEBHOOK_UNSET, which is not set"),
        ({"headers": {"X": "${{ secrets.A }}"}}, "not of the form"),
        ({"headers": {"X": "${{ env.A"}}, "not closed"),
        ({"allowed_fields": ["state"]}, "'state', and may have only run_id"),
        ({"url": {"allowed_ports": [0]}}, "a port is from 1"),
        ({"url": {"allowed_domains": ["https://a.invalid"]}}, "no host"),
        ({"url": {"max_url_length": -1}}, "must be from 1"),
    ],
)
def test_bad_settings_are_refused(monkeypatch, webhooks, cause):
    monkeypatch.setenv("LG_WEBHOOK_LINES", "sesame\r\nHost: other")
    with pytest.raises(Refused, match=cause) as refusal:
        _webhooks.settings_of(webhooks, disabled=False)
    assert "sesame" not in str(refusal.value)


@pytest.mark.parametrize("action", ["create", "read", "update", "delete", "search"])
def test_a_handler_for_crons_gets_langgraphs_types(action):
    auth = Auth()
    auth.authenticate(lambda: "ada")
    seen = []

    @getattr(auth.on.crons, action)
    async def handler(ctx, value):
        seen.append((ctx.resource, ctx.action, dict(value)))
        value["metadata"] = {"owner": "ada"}
        return {"owner": "ada"}

    id = uuid.uuid4()
    sent = {"cron_id": str(id), "thread_id": None, "end_time": "2030-01-02T03:04:05+00:00"}
    operation = hook_pb2.Authorize.Operation(resource="crons", action=action, value=json.dumps(sent).encode())
    request = hook_pb2.Authorize(user={"identity": "ada"}, operations=[operation])
    (decision,) = asyncio.run(Guard(auth).authorize(request)).decisions
    typed = {"cron_id": id, "thread_id": None, "end_time": datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)}
    assert seen == [("crons", action, typed)]
    assert json.loads(decision.filter) == {"owner": "ada"}
    assert json.loads(decision.value) == sent | {"metadata": {"owner": "ada"}}


def test_the_routes_for_crons_ask_the_projects_handler(processes, ledger):
    mesh = processes.web_dev()
    serve(processes, mesh, {"auth": {"path": "hooked:auth"}}, LEDGER=str(ledger.path))
    with Connect([mesh.http]) as connect:
        ada = connect(authorization="ada").crons
        bo = connect(authorization="bo").crons
        end = datetime(2100, 1, 1, tzinfo=UTC)
        id = ada.create("graph", schedule="0 9 1 1 *", input={"n": 0}, end_time=end)["cron_id"]
        assert ([cron["cron_id"] for cron in ada.search()], bo.search()) == ([id], [])
        assert status(lambda: bo.update(id, schedule="0 8 1 1 *")) == 404
        assert status(lambda: bo.delete(id)) == 404
        assert ada.update(id, schedule="0 7 1 1 *")["schedule"] == "0 7 1 1 *"
        ada.delete(id)
    shapes = dict(map(json.loads, ledger.counts()))
    assert shapes["create"].items() >= {"payload": "dict", "schedule": "str", "end_time": "datetime"}.items()
    assert shapes["update"].items() >= {"cron_id": "UUID", "schedule": "str"}.items()
    assert shapes["delete"]["cron_id"] == "UUID"
    assert shapes["search"]["limit"] == "int"
