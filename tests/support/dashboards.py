"""Starts real dashboards and a real browser, for tests, benchmarks and tools."""

import http.client
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from http.cookies import SimpleCookie
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from tests.support.runners import CLI
from tests.support.servers import WAIT_SECONDS, wait_for

_BROWSER_FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
    "--hide-scrollbars",
)  # fmt: skip


class Dashboard:
    """A context manager. The process must log no traceback."""

    def __init__(self, server, *flags, program=CLI, port=0):
        self._command = [*program, "-p", server.port, "dashboard", "--listen", f"127.0.0.1:{port}"]
        self._command += flags
        self._log = server.directory / f"dashboard-{id(self)}.log"

    def __enter__(self):
        with open(self._log, "wb") as output:
            command = list(map(str, self._command))
            self.process = subprocess.Popen(
                command, stdout=output, stderr=output, cwd=self._log.parent
            )
        try:
            wait_for(lambda: "/\n" in self.log() or self.process.poll() is not None, "its address")
            assert self.process.poll() is None, self.log()
        except BaseException:
            self.process.kill()
            raise
        self.port = urlsplit(re.search(r"http://\S+", self.log())[0]).port
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        assert "Traceback" not in self.log(), self.log()

    def log(self):
        return self._log.read_text()

    def visitor(self):
        return Visitor(self.port)


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    html: str

    @property
    def text(self):
        return " ".join("".join(_Reader(self.html).words).split())

    def all(self, tag, **wanted):
        """The attributes of those elements."""
        elements = _Reader(self.html).elements
        return [has for own, has in elements if own == tag and wanted.items() <= has.items()]


class _Reader(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.words, self.elements = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.words.append(data)


class Visitor:
    """Sends what a browser would, keeps its cookies, and follows redirects."""

    def __init__(self, port):
        self.port = port
        self.cookies = {}

    def get(self, path, **headers):
        return self._send("GET", path, None, headers)

    def post(self, path, fields=(), headers=None):
        own = {"Origin": f"http://127.0.0.1:{self.port}"} if headers is None else headers
        return self._send("POST", path, urlencode(fields, doseq=True), own)

    def _send(self, method, path, body, headers):
        cookies = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=WAIT_SECONDS)
        try:
            connection.request(method, path, body, {"Cookie": cookies, **headers})
            response = connection.getresponse()
            answer = Answer(response.status, response.headers, response.read().decode())
        finally:
            connection.close()
        for line in answer.headers.get_all("Set-Cookie", ()):
            self.cookies |= {name: morsel.value for name, morsel in SimpleCookie(line).items()}
        return self.get(answer.headers["Location"]) if answer.status == 303 else answer


def open_browser():
    """A Selenium driver of the Chromium on the PATH. Raises `FileNotFoundError` without one."""
    from selenium import webdriver

    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    driver = shutil.which("chromedriver")
    if not browser or not driver:
        raise FileNotFoundError("the browser tests need chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in (*_BROWSER_FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def emulate(browser, width, height, scheme="light"):
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
