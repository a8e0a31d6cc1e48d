import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# No test may download. Set on import, so that it holds for every fixture and child process.
os.environ["CLEARFIT_OFFLINE"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

PHONE = {"width": 360, "height": 740}
QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
FIND_FAULTS = r"""async () => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    all("details").forEach((answer) => { answer.open = true; });
    await document.fonts.ready;
    const root = document.documentElement;
    return [
        ...(root.scrollWidth > root.clientWidth ? [`overflows to ${root.scrollWidth} px`] : []),
        ...all("script").map((script) => `holds ${script.outerHTML}`),
        ...all("img").filter((img) => !img.naturalWidth || !img.alt).map(() => "has a bad picture"),
        ...all("mi, mo").filter((token) => /\\\w|&/.test(token.textContent))
            .map((token) => `shows the LaTeX ${token.textContent}`),
    ];
}"""


@pytest.fixture
def public_file():
    """Find a public data file under CLEARFIT_DATA, or skip the test."""

    def find(name):
        folder = os.environ.get("CLEARFIT_DATA")
        if not folder or not (Path(folder) / name).exists():
            pytest.skip(f"CLEARFIT_DATA does not hold {name}")
        return Path(folder) / name

    return find


@pytest.fixture(scope="module")
def browser():
    """The Chromium on PATH, or skip the test."""
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET_BROWSER)


@pytest.fixture
def check_page(browser):
    """Open an HTML file on a phone's screen, with its answers shown, and return Playwright's page.

    Fails on a request, an error, a script, overflow, a broken picture or LaTeX left as it was.
    """
    context = browser.new_context(viewport=PHONE, offline=True)

    def check(path):
        page, address, faults = context.new_page(), Path(path).resolve().as_uri(), []
        page.on("request", lambda sent: sent.url == address or faults.append(f"asks {sent.url}"))
        page.on("console", lambda message: faults.append(f"logs {message.text}"))
        page.on("pageerror", lambda error: faults.append(f"throws {error}"))
        page.goto(address)
        found = page.evaluate(FIND_FAULTS)
        assert faults + found == []
        return page

    yield check
    context.close()
