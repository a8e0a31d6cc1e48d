"""Every address here is on loopback."""

import hashlib
import io
import logging
import socket
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pooch
import pytest

from clearfit.datasets import UnavailableError, downloads
from clearfit.datasets.downloads import PublishedFile, locate

CONTENT = b"1,2,yes\r\n3,4,no\r\n"
PATH = "set/rows.csv"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A server of an empty folder, an empty cache, and a file that is published there."""
    root, cache, requests = tmp_path / "site", tmp_path / "缓存", []
    root.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            requests.append(self.path)
            if self.path != "/cut":
                return super().do_GET()
            self.send_response(200)
            self.send_header("Content-Length", "1000")
            self.end_headers()
            return self.wfile.write(CONTENT[:5])

    for name in ("CLEARFIT_DATA", "CLEARFIT_MIRROR", "CLEARFIT_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CLEARFIT_CACHE", str(cache))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}"
        file = PublishedFile(PATH, f"{address}/rows", hashlib.sha256(CONTENT).hexdigest())
        yield SimpleNamespace(root=root, cache=cache, requests=requests, address=address, file=file)
        server.shutdown()


def put(path, content=CONTENT):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def zipped(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("other.txt", b"notes")
        archive.writestr(name, content)
    return buffer.getvalue()


def cached_files(site):
    return [path for path in site.cache.rglob("*") if path.is_file()]


def assert_refused(site, file, reason):
    with pytest.raises(UnavailableError) as caught:
        locate(file)
    message = str(caught.value)
    assert caught.value.reason == reason
    assert file.address in message and str(site.cache / PATH) in message and "\n" not in message
    assert cached_files(site) == []


def test_a_file_is_downloaded_once(site):
    put(site.root / "rows")
    assert locate(site.file).read_bytes() == locate(site.file).read_bytes() == CONTENT
    assert site.requests == ["/rows"] and cached_files(site) == [site.cache / PATH]


def test_a_failed_download_says_nothing_but_its_error(site, monkeypatch):
    said = io.StringIO()
    monkeypatch.setattr(pooch.get_logger(), "handlers", [logging.StreamHandler(said)])
    assert_refused(site, site.file, "server")
    pooch.get_logger().info("Another library's download")
    assert said.getvalue() == "Another library's download\n"


def test_a_damaged_cache_is_mended(site):
    put(site.root / "rows")
    put(site.cache / PATH, b"1,2")
    assert locate(site.file).read_bytes() == CONTENT


def test_the_data_folder_is_read_first_and_never_written(site, tmp_path, monkeypatch):
    monkeypatch.setenv("CLEARFIT_DATA", str(tmp_path / "data"))
    put(site.root / "rows")
    assert locate(site.file) == site.cache / PATH and not (tmp_path / "data").exists()
    own = put(tmp_path / "data" / PATH)
    assert locate(site.file) == own
    put(own, changed := CONTENT.replace(b"\r", b""))
    with pytest.raises(UnavailableError, match="wrong checksum"):
        locate(site.file)
    assert own.read_bytes() == changed and len(site.requests) == 1


def test_only_the_member_of_an_archive_is_kept(site):
    put(site.root / "rows", zipped("rows.csv", CONTENT))
    assert locate(replace(site.file, member="rows.csv")).read_bytes() == CONTENT
    assert cached_files(site) == [site.cache / PATH]


def test_a_bad_checksum_leaves_nothing(site):
    put(site.root / "rows", b"<html>Please sign in</html>")
    assert_refused(site, site.file, "checksum")


@pytest.mark.parametrize(
    "content",
    [zipped("rows.csv", b"changed"), zipped("renamed.csv", CONTENT), b"<html>"],
    ids=["changed", "renamed", "no zip"],
)
def test_a_bad_archive_leaves_nothing(site, content):
    put(site.root / "rows", content)
    assert_refused(site, replace(site.file, member="rows.csv"), "checksum")


def test_a_missing_page_and_a_cut_download_leave_nothing(site):
    assert_refused(site, site.file, "server")
    assert_refused(site, replace(site.file, address=f"{site.address}/cut"), "connection")


@pytest.mark.parametrize("is_listening", [False, True], ids=["refused", "silent"])
def test_no_connection(site, monkeypatch, is_listening):
    monkeypatch.setattr(downloads, "_TIMEOUT", 0.2)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if is_listening:
            port.listen()
        address = f"http://127.0.0.1:{port.getsockname()[1]}/rows"
        assert_refused(site, replace(site.file, address=address), "connection")


def test_a_mirror_is_laid_out_like_the_data_folder_and_is_the_only_source(site, monkeypatch):
    monkeypatch.setenv("CLEARFIT_MIRROR", f"{site.address}/copy/")
    put(site.root / "rows")
    assert_refused(site, site.file, "server")
    put(site.root / "copy" / PATH)
    assert locate(replace(site.file, member="rows.csv")).read_bytes() == CONTENT
    assert site.requests == [f"/copy/{PATH}"] * 2


def test_downloads_can_be_forbidden(site, monkeypatch):
    put(site.root / "rows")
    with pytest.raises(UnavailableError, match="downloads are off"):
        locate(site.file, download=False)
    monkeypatch.setenv("CLEARFIT_OFFLINE", "1")
    assert_refused(site, site.file, "absent")
    cached = put(site.cache / PATH)
    assert locate(site.file) == cached and site.requests == []


def test_a_cache_that_cannot_be_written(site):
    put(site.cache)
    with pytest.raises(UnavailableError, match="Set CLEARFIT_CACHE"):
        locate(site.file)
