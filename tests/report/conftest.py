import json
from pathlib import Path

import chromium
import polars as pl
import pytest


class Page:
    """A report in the browser, with the folder that it came from."""

    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder
        self.summary = json.loads((folder / "summary.json").read_bytes())
        chromium.set_window(browser, 1200)
        browser.get((folder / "report.html").as_uri())

    def each(self, selector, expression):
        script = f"return [...document.querySelectorAll(arguments[0])].map((e) => {expression})"
        return self.browser.execute_script(script, selector)

    def texts(self, selector):
        return self.each(selector, r"e.textContent.trim().replace(/\s+/g, ' ')")

    def table(self, selector):
        rows = self.each(f"{selector} tr:has(td)", "[...e.cells].map((c) => c.innerText)")
        return [[" ".join(cell.split()) for cell in row] for row in rows]

    def element(self, selector):
        return self.browser.find_element("css selector", selector)

    def type(self, selector, text):
        self.element(selector).clear()
        self.element(selector).send_keys(text)

    def csv(self, name):
        return pl.read_csv(self.folder / name)

    def check(self):
        """No errors or fetches, and nothing wider than a desktop's or a phone's screen."""
        assert self.browser.get_log("browser") == []
        assert self.browser.execute_script("return performance.getEntriesByType('resource')") == []
        for width in (360, 1200):
            chromium.set_window(self.browser, width)
            assert self.each("html", "e.scrollWidth") == [width]


@pytest.fixture(scope="session")
def browser():
    if not chromium.is_installed():
        pytest.skip("chromium and chromedriver are not on PATH")
    with chromium.start() as started:
        yield started


@pytest.fixture
def report(cli):
    """Run a command on a frame or a file, and return the folder."""

    def run(command, table, *options, name="table.csv"):
        if isinstance(table, pl.DataFrame):
            table.write_csv(name)
            table = Path(name).absolute()
        outcome = cli(command, table, "-o", "out", "--force", *options)
        assert outcome.status == 0, outcome.stderr
        return Path("out").absolute()

    return run


@pytest.fixture
def page(browser, report):
    """The same, and open its report."""

    def open_report(*arguments, **options):
        opened = Page(browser, report(*arguments, **options))
        opened.check()
        return opened

    return open_report
