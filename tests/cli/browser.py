"""Opens pages from local files in Debian's headless Chromium, and reads them as a user would."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = "/usr/bin/chromium-headless-shell"


@contextmanager
def chromium():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


class Report:
    """One tab. `complaints` gathers script errors, breaches of the security policy, dialogs and further requests."""

    def __init__(self, browser):
        self.tab = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True)
        self.complaints, self.url = [], None
        for event in "console", "pageerror", "dialog", "popup":
            self.tab.on(event, lambda what: self.complaints.append(str(what)))
        self.tab.on("request", lambda request: request.url == self.url or self.complaints.append(request.url))

    def open(self, path, fragment=""):
        self.url = path.as_uri()
        self.tab.goto("about:blank")
        self.tab.goto(self.url + fragment)
        return self.settled()

    def settled(self):
        self.tab.wait_for_selector("#code[aria-busy=false]")
        return self

    def press(self, *keys):
        for key in keys:
            self.tab.keyboard.press(key)
        return self.settled()

    def text(self, selector):
        return self.tab.text_content(selector)

    def texts(self, selector):
        return self.tab.locator(selector).all_text_contents()

    def children(self, selector):
        script = "nodes => nodes.map(node => [...node.children].map(child => child.textContent))"
        return self.tab.eval_on_selector_all(selector, script)

    def figures(self):
        return dict(self.children("#figures > div"))

    def legend(self):
        return {label: count for _, label, count in self.children("#legend button")}

    def rows(self):
        """Those that are in the document, by column title."""
        titles = self.texts("[role=columnheader]")
        return [dict(zip(titles, cells, strict=True)) for cells in self.children("#rows > div")]

    def column(self, title):
        return [row[title] for row in self.rows()]

    def sort(self, title):
        self.tab.get_by_role("button", name=title, exact=False).and_(self.tab.locator("#titles *")).press("Enter")

    def filter(self, words):
        self.tab.fill("#filter", words)
        return self.settled()

    def lines(self, side, kind=""):
        """(address, text) of the lines on the "first" or "last" side, or of those with the class `kind`."""
        found = self.children(f".side:{side}-child:not(:empty){kind}")
        return [(int(address, 16), text.replace("\xa0", " ")) for address, _, text in found]

    def map_pixels(self, label, number=0):
        """The share of a map's drawn pixels that have the colour that the legend gives a label."""
        script = """([label, number]) => {
            const buttons = [...document.querySelectorAll("#legend button")];
            const button = buttons.find((each) => each.children[1].textContent === label);
            const wanted = getComputedStyle(button.firstChild).backgroundColor;
            const canvas = document.querySelectorAll("canvas")[number];
            const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
            copy.drawImage(canvas, 0, 0);
            const {data} = copy.getImageData(0, 0, canvas.width, canvas.height);
            let drawn = 0, found = 0;
            for (let i = 0; i < data.length; i += 4) {
                drawn += data[i + 3] > 0;
                found += data[i + 3] === 255 && wanted === `rgb(${data[i]}, ${data[i + 1]}, ${data[i + 2]})`;
            }
            return found / drawn;
        }"""
        return self.tab.evaluate(script, [label, number])
