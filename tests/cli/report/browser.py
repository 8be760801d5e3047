import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextmanager
def in_a_browser(file):
    """The page's `heard` has its console's messages and the addresses that it asked for."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=_QUIET).new_page()
        page.heard = []
        page.on("console", lambda message: page.heard.append(message.text))
        page.on("pageerror", lambda error: page.heard.append(error.message))
        page.on("request", lambda request: page.heard.append(request.url))
        page.goto(file.resolve().as_uri())
        yield page
