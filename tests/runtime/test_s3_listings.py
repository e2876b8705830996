"""Against a small store on 127.0.0.1 that takes any key, as Amazon's does and SeaweedFS does not."""

import os
import re
import shutil
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from s3_server import HOST, environment, free_ports
from support import cli, noise, shell

PART = noise(10, 2).to_parquet()


class Store(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        key = unquote(address.path).removeprefix("/data").removeprefix("/")
        content = self.server.objects.get(key) if key else self._listing(parse_qs(address.query))
        status = 404 if content is None else 200
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            status, content = 206, content[int(span[1]) : int(span[2]) + 1]
        self.send_response(status)
        self.send_header("Content-Length", len(content or b""))
        self.send_header("ETag", '"1"')
        self.send_header("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content or b"")

    do_HEAD = do_GET

    def _listing(self, query):
        (prefix,) = query.get("prefix", [""])
        entries = {}
        for key, content in sorted(self.server.objects.items()):
            name, slash, _ = key.removeprefix(prefix).partition("/")
            if key.startswith(prefix) and slash and "delimiter" in query:
                entries[name, slash] = f"<CommonPrefixes><Prefix>{prefix}{name}/</Prefix></CommonPrefixes>"
            elif key.startswith(prefix):
                entries[key] = f"<Contents><Key>{key}</Key><Size>{len(content)}</Size></Contents>"
        return f"<ListBucketResult>{''.join(entries.values())}</ListBucketResult>".encode()

    def log_message(self, *details):
        pass


@contextmanager
def store(objects, tls=None):
    with ThreadingHTTPServer((HOST, 0), Store) as server:
        server.objects = objects
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def read_table(variables):
    with patch.dict(os.environ, variables):
        return cli("pca s3://data/table --k 1 --json")


@pytest.mark.parametrize("marker", ["table", "table/year=1"])
def test_an_empty_object_named_as_a_folder_hides_no_rows(marker):
    with store({marker: b"", "table/year=1/a.parquet": PART, "table/year=2/a.parquet": PART}) as port:
        assert read_table(environment(port)).json()["summary"]["n"] == 20


@pytest.mark.parametrize("key", ["table//b.parquet", "table/./b.parquet", "table/x//b.parquet", "table/x"])
def test_a_key_that_is_no_path_is_named(key):
    with store({"table/x/a.parquet": PART, key: PART}) as port:
        read_table(environment(port)).fails(1, f"s3://data/{key}")


def test_a_proxy_is_used():
    (closed,) = free_ports(1)
    with store({"table/a.parquet": PART}) as port:
        variables = environment(closed) | {"http_proxy": f"http://{HOST}:{port}", "no_proxy": "", "NO_PROXY": ""}
        assert read_table(variables).json()["summary"]["n"] == 10


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_a_private_certificate_is_trusted_only_when_named(monkeypatch):
    monkeypatch.setattr("dimred_cli.runtime.s3._ATTEMPTS", 1)
    request = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={HOST} -addext subjectAltName=IP:{HOST}"
    shell(f"{request} -keyout key.pem -out certificate.pem").ok()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("certificate.pem", "key.pem")
    with store({"table/a.parquet": PART}, tls) as port:
        variables = environment(port) | {"AWS_ENDPOINT_URL_S3": f"https://{HOST}:{port}", "AWS_CA_BUNDLE": ""}
        read_table(variables).fails(1, "AWS_CA_BUNDLE")
        assert (
            read_table(variables | {"AWS_CA_BUNDLE": os.path.abspath("certificate.pem")}).json()["summary"]["n"] == 10
        )
