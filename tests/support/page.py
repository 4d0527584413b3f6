"""The HTML page, used as a person would."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from harness import ALLOCBPF, ROOT, Word, output_of, wait_until
from selenium.webdriver import ActionChains, Keys

ROW = 18
CHART_LEFT, LANES_LEFT = 96, 190
AXE = ROOT / "node_modules" / "axe-core" / "axe.min.js"
TEXTS = """return [...document.querySelectorAll(arguments[0])]
    .filter((one) => one.checkVisibility())
    .map((one) => one.innerText.replace(/[ \\t\\n]+/g, ' ').trim())"""
CHECK = """const done = arguments[0];
axe.run({resultTypes: ['violations']}).then(({violations}) => done(violations
    .filter(({impact}) => impact === 'serious' || impact === 'critical')
    .flatMap(({id, nodes}) => nodes.map(({html}) => `${id}: ${html}`))))"""


class Page:
    def __init__(
        self, browser: Any, log: Word | None = None, *options: Word, path: Word = "page.html"
    ):
        if log:
            output_of(ALLOCBPF, "report", log, "-o", path, *options)
        self.browser = browser
        self.url = Path(str(path)).resolve().as_uri()
        self.open(self.url)

    def open(self, url: str) -> None:
        """Anew, as a colleague would."""
        self.browser.get("about:blank")
        self.browser.get(url)
        wait_until(lambda: not self.find("main").get_attribute("aria-busy"), "the page")

    def go(self, **state: Word) -> Page:
        """As if that were typed after the # of its address."""
        script = """const [hash, done] = arguments;
            if (`#${hash}` === location.hash) done();
            addEventListener('hashchange', () => done(), {once: true});
            location.hash = hash"""
        self.browser.execute_async_script(script, urlencode(state or {"view": "Overview"}))
        return self

    @property
    def state(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.browser.current_url).fragment, True))

    def find(self, selector: str) -> Any:
        return self.browser.find_element("css selector", selector)

    def texts(self, selector: str) -> list[str]:
        """Of those that are shown, each on one line."""
        return list(self.browser.execute_script(TEXTS, selector))

    def text(self, selector: str) -> str:
        return " ".join(self.texts(selector))

    def names(self, table: str) -> list[str]:
        return self.texts(f"#{table} tbody tr:not(.excerpt) > td:first-child")

    def reach(self, found: Any) -> Any:
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", found)
        return found

    def click(self, selector: str, text: str | None = None, nth: int = 0) -> Page:
        script = """const [selector, text] = arguments;
            return [...document.querySelectorAll(selector)]
                .filter((one) => text === null || one.innerText.trim() === text)"""
        self.reach(self.browser.execute_script(script, selector, text)[nth]).click()
        return self

    def view(self, name: str) -> Page:
        return self.click("nav a", name)

    def choose(self, selector: str, value: Word) -> None:
        self.find(f"{selector} option[value={json.dumps(str(value))}]").click()

    def type(self, selector: str, text: str) -> None:
        self.find(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, text or Keys.DELETE)

    def actions(self) -> Any:
        untyped: Any = ActionChains
        return untyped(self.browser, duration=0)

    def press(self, *keys: str) -> None:
        self.actions().send_keys(*keys).perform()

    def point(self, selector: str, left: int, share: float, y: float) -> Any:
        """At that share of a canvas's width, after its first `left` pixels."""
        canvas = self.reach(self.find(f"{selector} canvas"))
        width, height = canvas.size["width"], canvas.size["height"]
        x = left + share * (width - left) - width / 2
        return self.actions().move_to_element_with_offset(canvas, round(x), round(y - height / 2))

    def drag(self, selector: str, start: float, end: float, left: int = CHART_LEFT) -> None:
        self.point(selector, left, start, 25).click_and_hold().perform()
        self.point(selector, left, end, 25).release().perform()

    def details(self) -> str:
        return self.text("#flame-details > *")

    def click_flame(self, share: float, row: int) -> str:
        self.point("#flame", 0, share, (row + 0.5) * ROW).click().perform()
        return self.details()

    def point_at_lane(self, lane: int, share: float) -> Any:
        return self.point("#lanes", LANES_LEFT, share, (lane + 1.5) * ROW)

    def neighbours(self) -> tuple[str, list[str], list[str]]:
        """The frame's figure, its callers and its callees, without their shares."""
        callers, callees = (
            [row.rsplit(" ", 1)[0] for row in self.texts(f"#neighbours-{side} tr")]
            for side in ("callers", "callees")
        )
        return self.text("#neighbours-value").rsplit(", ", 1)[0], callers, callees

    def overflowing(self) -> list[str]:
        """The links, fields and sections that are not all within the window's width."""
        script = """const {clientWidth} = document.documentElement;
            return [...document.querySelectorAll('header *:not(h1 *), section, canvas')]
            .filter((one) => one.getBoundingClientRect().right > clientWidth)
            .map(({outerHTML}) => outerHTML.slice(0, 80))"""
        return list(self.browser.execute_script(script))

    def serious_faults(self) -> list[str]:
        """Of accessibility, as axe finds them."""
        if self.browser.execute_script("return !window.axe"):
            self.browser.execute_script(AXE.read_text())
        return list(self.browser.execute_async_script(CHECK))
