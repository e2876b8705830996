"""SeaweedFS as a real S3 server on 127.0.0.1, and a relay in front of it that counts requests and can misbehave."""

import http.client
import json
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from pyarrow import fs

WEED = shutil.which("weed")
HOST = "127.0.0.1"
BUCKET = "data"
ACTIONS = {"owner": ["Admin", "Read", "Write", "List"], "reader": ["Read", "List"], "writer": ["Write"]}


def keys_of(user):
    return {"AWS_ACCESS_KEY_ID": f"{user}-access-id", "AWS_SECRET_ACCESS_KEY": f"{user}-secret-value"}


def environment(port):
    """With these, a client has no reason to ask any other address."""
    return {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://{HOST}:{port}",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": HOST,
        **keys_of("owner"),
    }


def client(port):
    return fs.S3FileSystem(
        access_key=keys_of("owner")["AWS_ACCESS_KEY_ID"],
        secret_key=keys_of("owner")["AWS_SECRET_ACCESS_KEY"],
        region="us-east-1",
        endpoint_override=f"http://{HOST}:{port}",
        allow_bucket_creation=True,
        retry_strategy=fs.AwsStandardS3RetryStrategy(1),
        request_timeout=60,
    )


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def seaweed():
    """Yield the port of a server that has one empty bucket. The caller has set AWS_EC2_METADATA_DISABLED."""
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names))))
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w") as log:
        Path(folder, "users.json").write_text(json.dumps({"identities": [_identity(user) for user in ACTIONS]}))
        flags = {
            **ports,
            **dict.fromkeys(("ip", "ip.bind", "s3.ip.bind"), HOST),
            "dir": folder,
            "s3": "true",
            "s3.config": f"{folder}/users.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": f"{folder}/s3.sock",
            "filer.localSocket": f"{folder}/filer.sock",
            "master.telemetry": "false",
            "master.metrics.address": "",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "metricsPort": 0,
            "volume.max": 32,
            "volume.minFreeSpace": 0,
        }
        command = [WEED, "server", *(f"-{name}={value}" for name, value in flags.items())]
        # A bare environment keeps the user's own keys and settings from the server.
        server = subprocess.Popen(command, cwd=folder, env={"HOME": folder}, stdout=log, stderr=log)
        try:
            _wait_until_writable(server, ports["s3.port"], Path(log.name))
            yield ports["s3.port"]
        finally:
            server.kill()
            server.wait()


def _identity(user):
    access, secret = keys_of(user).values()
    return {"name": user, "credentials": [{"accessKey": access, "secretKey": secret}], "actions": ACTIONS[user]}


def _wait_until_writable(server, port, log):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            store = client(port)
            store.create_dir(BUCKET)
            # A server that has just started keeps its second write waiting for some seconds.
            for _ in range(2):
                with store.open_output_stream(f"{BUCKET}/ready") as stream:
                    stream.write(b"yes")
            return
        time.sleep(0.2)
    raise RuntimeError(f"weed did not start:\n{log.read_text('utf-8')[-2000:]}")


class Relay(ThreadingHTTPServer):
    """`before(method, path)` runs ahead of each request. If it returns true, the connection is dropped."""

    def __init__(self, server_port):
        super().__init__((HOST, 0), _Forwarding)
        self.target = server_port
        self.requests = []
        self.before = lambda method, path: False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def count(self, method):
        return sum(own == method for own, _ in self.requests)


class _Forwarding(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        self.close_connection = True
        body = self._body()
        self.server.requests.append((self.command, self.path))
        if self.server.before(self.command, self.path):
            return
        connection = http.client.HTTPConnection(HOST, self.server.target)
        connection.request(self.command, self.path, body, dict(self.headers))
        answer = connection.getresponse()
        content = answer.read()
        connection.close()
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() not in ("transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(content)

    def _body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while True:
            line = self.rfile.readline()
            size = int(line, 16)
            body += line + self.rfile.read(size + 2)
            if not size:
                return body

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward
