"""The protocol check, health checks, tokens, TLS and traces."""

import dataclasses
import datetime
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from meshes import TESTS, binary, free_address, until
from specs import chain
from stepmesh import Client, Settings, StepmeshError

WORKER = "hosted_nodes:worker"


def test_check_worker_passes():
    command = [binary(), "check-worker", "--", sys.executable, "-m", "stepmesh", "serve", WORKER]
    checked = subprocess.run(command, cwd=TESTS, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_health_follows_the_mesh(processes):
    mesh = processes.dev()
    address = free_address()
    processes.worker(WORKER, mesh, STEPMESH_WORKER_LISTEN=address, STEPMESH_WORKER_NAME="probed")
    assert Client(mesh.address).workers().workers[0].id.startswith("probed-")
    check = grpc.insecure_channel(address).unary_unary("/grpc.health.v1.Health/Check")
    assert check(b"") == b"\x08\x01"
    mesh.kill()
    until(lambda: check(b"") == b"\x08\x02", "NOT_SERVING")


def write_certificate(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    now = datetime.datetime.now(datetime.UTC)
    name = x509.Name.from_rfc4514_string("CN=mesh.test")
    day = datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("mesh.test")]), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / "cert.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    files = {"tls_ca_file": "cert.pem", "tls_cert_file": "cert.pem", "tls_key_file": "key.pem"}
    return {setting: str(folder / file) for setting, file in files.items()} | {"tls_server_name": "mesh.test"}


def test_tokens_and_mutual_tls_with_a_rotation(processes, tmp_path, ledger):
    def tokens(*arguments):
        return subprocess.check_output([binary(), "tokens", *arguments], cwd=tmp_path, text=True)

    def create(name, role):
        return tokens("create", "auth.yaml", name, "--role", role, "--namespace", "shop")  # which it then implies

    tls = write_certificate(tmp_path)
    admin = create("admin", "admin")
    token_file = tmp_path / "token"
    token_file.write_text("\ufeff" + create("old", "worker").strip() + "\r\n", encoding="utf-8")
    replacement = create("new", "worker")
    flags = [f"--{setting.replace('_', '-')}={value}" for setting, value in tls.items()]
    mesh = processes.dev("--auth-file=auth.yaml", "--require-client-cert", *flags)
    env = {f"STEPMESH_{setting.upper()}": value for setting, value in tls.items()}
    worker = processes.worker(WORKER, mesh, STEPMESH_TOKEN_FILE=str(token_file), **env)

    settings = Settings(address=mesh.address, token=admin, **tls)
    client = Client(settings=settings)
    client.register_graph(chain("g", "gated"))
    run = client.start("g", {"input": str(ledger.path)})
    ledger.wait_for("gated")
    token_file.write_text(replacement)
    tokens("revoke", "auth.yaml", "old")
    until(lambda: "connected again" in worker.log.read_text(), "the new token to be used")
    ledger.add("open")
    assert client.join(run.thread, run.id).output["log"] == ["gated"]
    assert ledger.counts()["gated"] == 1

    for change, code in [
        ({"token": "wrong"}, "unauthenticated"),
        ({"tls_cert_file": "", "tls_key_file": ""}, "unavailable"),
    ]:
        with pytest.raises(StepmeshError) as caught:
            Client(settings=dataclasses.replace(settings, **change)).graphs()
        assert caught.value.code == code
    with pytest.raises(AssertionError, match="stepmesh: .*token"):
        processes.worker(WORKER, mesh, STEPMESH_TOKEN="wrong", **env)


@pytest.fixture
def collector():
    spans = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["content-length"])))
            spans.extend(span for one in request.resource_spans for scope in one.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", spans
        server.shutdown()


def test_an_agents_spans_join_the_coordinators_trace(processes, collector, ledger, monkeypatch):
    endpoint, spans = collector
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
    mesh = processes.dev()
    processes.worker("scenarios.agents:sync_middleware_agent", mesh)
    config = {"configurable": {"ledger": str(ledger.path)}}
    output = Client(mesh.address).invoke("sync_middleware_agent", {"messages": "hi"}, config=config).output
    assert output["messages"][-1]["content"].startswith("sunny in Oslo")
    assert ledger.counts() == {"model": 2, "wrapped": 1, "weather Oslo": 1}

    def lineage(name):
        by_id = {span.span_id: span for span in spans}
        names = []
        span = next((span for span in spans if span.name == name), None)
        while span:
            names = [*names, span.name]
            span = by_id.get(span.parent_span_id)
        return names if len(names) > 3 else None

    assert until(lambda: lineage("chat"), "the model's span")[1] == "model"
    assert until(lambda: lineage("execute_tool weather"), "the tool's span")[1] == "tools"
    assert len({span.trace_id for span in spans}) == 1
    assert not any(b"Oslo" in span.SerializeToString() for span in spans)
