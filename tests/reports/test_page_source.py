"""The page's sites, and the source that it shows around them."""

import hashlib
import json
import os
import re
from pathlib import Path

import pytest
from harness import ALLOCBPF, output_of
from made_up import At, Log
from shop_log import SHOP, shop_log

SOURCE = "".join(f"\tline {n} é </script><img src=x>\n" for n in range(1, 21))
AROUND_10 = [f"    line {n} é </script><img src=x>" for n in range(7, 14)]


def page_of(file, checksum, *options, line=10):
    log = Log()
    log.process(7, "Shop")
    log.alloc(1, [At("Shop.Cart.Add", SHOP, str(file), line, "box", checksum=checksum), "T"], 24)
    output_of(ALLOCBPF, "report", log.close(9, "a.mlpd"), "-o", "a.html", *options)
    return Path("a.html").resolve()


def excerpt_in(page):
    data = json.loads(re.search(r'"application/json">(.*?)</script>', page.read_text(), re.S)[1])
    (sites,) = (table for table in data["report"]["tables"] if table["name"] == "sites")
    return sites["sources"][0]


def written(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)
    return hashlib.sha256(content).hexdigest()


def texts(browser, selector):
    return [found.text for found in browser.find_elements("css selector", selector)]


def test_the_sites_follow_the_summary_with_the_cures_of_those_shown(browser):
    output_of(ALLOCBPF, "report", shop_log().close(100, "shop.mlpd"), "-o", "a.html")
    browser.get(Path("a.html").resolve().as_uri())

    first = ["Summary", "Allocation sites", "CPU by line"]
    assert texts(browser, "section h2")[:3] == texts(browser, "nav a")[:3] == first
    assert texts(browser, "#sites tbody tr:nth-child(4) td") == [
        *("Shop.Cart.Find [inlined?]", "Cart.cs:70", "Shop.Cart (closure)", "closure", "1", "250 B")
    ]
    assert len(texts(browser, "#sites .notes li")) == 4
    browser.find_element("css selector", "#sites input").send_keys("Name")
    assert [note.split(":")[0] for note in texts(browser, "#sites .notes li")] == ["concat"]


def test_source_is_shown_as_text_and_a_click_hides_it(browser):
    browser.get(page_of("Cart.cs", written("Cart.cs", SOURCE.encode())).as_uri())
    place = browser.find_element("css selector", "#sites [aria-expanded]")

    assert texts(browser, ".source mark") == [f"10{AROUND_10[3]}"] and place.text == "Cart.cs:10"
    assert browser.execute_script("return document.images.length") == 0
    for count in 0, 7:
        place.click()
        assert len(texts(browser, ".source span")) == count


@pytest.mark.parametrize("hash", [hashlib.md5, hashlib.sha1, hashlib.sha256])
@pytest.mark.parametrize(
    "content",
    [SOURCE.encode("utf-8-sig"), SOURCE.replace("\n", "\r\n").encode("utf-16"), SOURCE.encode()],
    ids=["bom", "utf-16", "plain"],
)
def test_in_any_encoding(hash, content):
    written("Cart.cs", content)
    path, checksum = Path("Cart.cs").resolve(), hash(content).hexdigest()

    assert excerpt_in(page_of(path, checksum)) == {"first": 7, "lines": AROUND_10}
    assert excerpt_in(page_of(path, checksum, line=1))["lines"][0].startswith("    line 1 ")


@pytest.mark.parametrize("built, here", [("\r\n", "\n"), ("\n", "\r\n")])
def test_a_checkout_elsewhere_with_other_line_ends(built, here):
    checksum = hashlib.sha256(SOURCE.replace("\n", built).encode()).hexdigest()
    written("repo/Shop/Cart.cs", SOURCE.replace("\n", here).encode())
    written("repo/src/Shop/Cart.cs", b"another file of that name\n" * 20)
    file = "C:\\agent\\src\\Shop\\Cart.cs"

    assert excerpt_in(page_of(file, checksum)) is None
    assert excerpt_in(page_of(file, checksum, "--symbol-path", "repo"))["lines"] == AROUND_10
    assert excerpt_in(page_of("/_/repo/Shop/Cart.cs", checksum))["lines"] == AROUND_10


def test_nothing_is_shown_of_a_file_that_may_be_another():
    checksum = written("Cart.cs", SOURCE.encode())
    huge = written("Huge.cs", SOURCE.encode() * 10000)
    os.mkfifo("Pipe.cs")

    for file, recorded in ("Cart.cs", ""), ("Cart.cs", "0" * 64), ("Huge.cs", huge):
        assert "line 10" not in page_of(file, recorded).read_text()
    assert excerpt_in(page_of("Pipe.cs", checksum)) is None
    assert excerpt_in(page_of("Cart.cs", checksum, line=21)) is None
