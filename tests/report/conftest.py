import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.report.browsing import wait_until_ready
from tests.report.firefox import running_firefox

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
WITHOUT_WEBGL = """{
    const {prototype} = HTMLCanvasElement, {getContext} = prototype;
    prototype.getContext = function (kind, ...rest) {
        return kind === "webgl" ? null : getContext.call(this, kind, ...rest);
    };
}"""
expect.set_options(timeout=60_000)


def installed(*names):
    """The path of the first of these programs that is installed. Without any, skip the test."""
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


@pytest.fixture(scope="package")
def chromium():
    path = installed("chromium", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="package")
def firefox(tmp_path_factory):
    profile = tmp_path_factory.mktemp("firefox")
    with running_firefox(installed("firefox-esr", "firefox"), profile) as browser:
        yield browser
    assert browser.errors == []


@contextmanager
def watched_pages(chromium):
    """Gives a function that opens a file offline. Any console error or request is a failure."""
    contexts, problems = [], []

    def visit(path, address="", is_phone=False, has_webgl=False):
        size = {"width": 390 if is_phone else 1280, "height": 800}
        contexts.append(
            chromium.new_context(
                offline=True, viewport=size, has_touch=is_phone, is_mobile=is_phone
            )
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(120_000)
        if not has_webgl:  # drawing it without a graphics card takes seconds
            page.add_init_script(WITHOUT_WEBGL)
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("request", lambda sent: sent.url.startswith("http") and problems.append(sent.url))
        page.goto(path.as_uri() + address)
        if path.name == "report.html":
            wait_until_ready(page)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def open_page(chromium):
    with watched_pages(chromium) as visit:
        yield visit


@pytest.fixture(scope="module")
def page(chromium, proteases):
    """The proteases' report, which tests share because a page takes seconds to open."""
    with watched_pages(chromium) as visit:
        yield visit(proteases / "report.html", "#at=tables", has_webgl=True)


@pytest.fixture(params=["chromium", "firefox"])
def open_in_either(request):
    if request.param == "chromium":
        return request.getfixturevalue("open_page")
    browser = request.getfixturevalue("firefox")

    def visit(path):
        browser.goto(path.as_uri())
        wait_until_ready(browser)
        return browser

    return visit


@pytest.fixture(scope="session")
def proteases(example_run):
    return example_run / "results/serine_proteases"
