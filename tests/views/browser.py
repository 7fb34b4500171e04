"""Headless Chromium with no WebGL and no network, for local files."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

FLAGS = [
    *("--disable-gpu", "--disable-3d-apis", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "this needs chromium on PATH"
    with sync_playwright() as driver, closing(driver.chromium.launch(executable_path=program, args=FLAGS)) as browser:
        yield browser


@contextmanager
def opened(browser, path):
    """The report, ready for use. On leaving, it must have raised no error and no dialog, and asked for nothing."""
    troubles, address = [], path.resolve().as_uri()
    with closing(browser.new_page(offline=True, viewport={"width": 1300, "height": 1100})) as page:
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
        page.on("request", lambda request: request.url == address or troubles.append(request.url))
        page.goto(address)
        page.wait_for_selector("body[data-ready]")
        yield page
    assert not troubles
