"""Measures a --html page of over 20,000 functions: its cost beside `match`, its size, and its speed in Chromium."""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tools"))

from compare import measure  # noqa: E402

from corpus.debian import Apt  # noqa: E402
from corpus.system import run, scratch_beside, write_text  # noqa: E402

# Each library's Debian package, and its archive.
LIBRARIES = {
    "cairo": ("libcairo2-dev", "libcairo.a"),
    "freetype": ("libfreetype-dev", "libfreetype.a"),
    "gio": ("libglib2.0-dev", "libgio-2.0.a"),
    "glib": ("libglib2.0-dev", "libglib-2.0.a"),
    "libgit2": ("libgit2-dev", "libgit2.a"),
    "libxml2": ("libxml2-dev", "libxml2.a"),
    "sqlite": ("libsqlite3-dev", "libsqlite3.a"),
    "zstd": ("libzstd-dev", "libzstd.a"),
}

# An action is over when the listing has been read and a frame has been drawn.
ACT = """async ([selector, words]) => {
    const node = document.querySelector(selector);
    if (words === null) node.click();
    else Object.assign(node, {value: words}).dispatchEvent(new Event("input"));
    while (document.querySelector("[aria-busy=true]")) await new Promise((done) => setTimeout(done, 2));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
}"""


def fetch_archives(folder: Path, architecture: str) -> list[Path]:
    apt = Apt(folder / "apt")
    for library, (package, name) in LIBRARIES.items():
        archive = folder / architecture / f"{library}.a"
        if not archive.exists():
            with scratch_beside(archive) as scratch:
                run(["dpkg-deb", "-x", apt.download_binary(package, architecture, scratch), scratch / "tree"])
                next((scratch / "tree").rglob(name)).replace(archive)
    return [folder / architecture / f"{library}.a" for library in LIBRARIES]


def prepare(ebm: str, folder: Path) -> None:
    """known.db holds the x86-64 archives, and firmware.elf is the AArch64 ones, linked and stripped."""
    write_text(folder / "hide-all", "{ local: *; };")
    flags = ["-shared", f"--version-script={folder}/hide-all", "--strip-all", "-z", "muldefs", "--whole-archive"]
    run(["ld.lld", *flags, *fetch_archives(folder, "arm64"), "-o", folder / "firmware.elf"])
    run([ebm, "index", folder / "known.db", *fetch_archives(folder, "amd64")])


class Stopwatch:
    """Times what a tab does, by the clock and by the processor time of its main thread."""

    def __init__(self, tab: Page, runs: int) -> None:
        self.runs = runs
        self.session = tab.context.new_cdp_session(tab)
        self.session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def read(self) -> tuple[float, float]:
        metrics = {each["name"]: each["value"] for each in self.session.send("Performance.getMetrics")["metrics"]}
        return time.perf_counter(), metrics["ThreadTime"]

    def show(self, title: str, action: Callable[[], object], before: Callable[[], object] = lambda: None) -> None:
        costs = []
        for _ in range(self.runs):
            before()
            start = self.read()
            action()
            costs.append([1000 * (end - begin) for begin, end in zip(start, self.read(), strict=True)])
        wall, processor = map(statistics.median, zip(*costs, strict=True))
        print(f"{title:44}{wall:7.0f} ms, {processor:.0f} ms on the main thread")


def browse(tab: Page, path: Path, runs: int) -> None:
    def load() -> None:
        tab.goto(path.as_uri())
        tab.wait_for_selector("#code[aria-busy=false]")

    def act(selector: str, words: str | None = None) -> Callable[[], object]:
        return lambda: tab.evaluate(ACT, [selector, words])

    # From one local file to another, the tab keeps its thread.
    blank = path.with_name("blank.html")
    blank.write_text("")
    tab.goto(blank.as_uri())
    watch = Stopwatch(tab, runs)
    watch.show("load, until the first listing shows", load, lambda: tab.goto(blank.as_uri()))
    print(f"{'table':44}{tab.text_content('#count')}")
    watch.show("sort by name", act("#titles > :nth-child(2) button"))
    watch.show("sort by confidence", act("#titles > :nth-child(5) button"))
    watch.show("filter by one letter", act("#filter", "e"), act("#filter", ""))
    watch.show("filter by two words", act("#filter", "xml parse"), act("#filter", ""))
    watch.show("open a function", act("#rows > :nth-child(3)"), act("#rows > :nth-child(20)"))
    act("#filter", "")()
    act("#titles > :nth-child(4) button")()
    watch.show("open the largest function", act("#rows > :nth-child(1)"), act("#rows > :nth-child(20)"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ebm", type=os.path.abspath, default=str(ROOT / "build/ebm"))
    parser.add_argument("--runs", type=int, default=5, help="of each action in the browser")
    arguments = parser.parse_args()
    folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "ebm/page"
    prepare(arguments.ebm, folder)
    os.chdir(folder)
    command = [arguments.ebm, "match", "known.db", "firmware.elf"]
    plain, paged = measure(command), measure([*command, "--html", "page.html"])
    for title, cost in ("match", plain), ("match --html", paged):
        ratio = cost.processor_seconds / plain.processor_seconds
        print(f"{title:44}{cost.processor_seconds:7.1f} s of processor time ({ratio:.2f}x), {cost.megabytes:.0f} MB")
    size, binary_size = (Path(name).stat().st_size for name in ("page.html", "firmware.elf"))
    print(f"{'page':44}{size / 1e6:7.1f} MB ({size / binary_size:.1f}x the program)")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path="/usr/bin/chromium-headless-shell")
        tab = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True)
        browse(tab, folder / "page.html", arguments.runs)


if __name__ == "__main__":
    main()
