"""The page's sites, and the source that it shows around them."""

import hashlib
import json
import os
import re
from pathlib import Path

import pytest
from harness import ALLOCBPF, output_of
from made_up import At, Log
from page import Page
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
    (excerpt,) = data["sources"].values()
    return excerpt


def written(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)
    return hashlib.sha256(content).hexdigest()


def test_the_sites_lead_their_view_with_the_cures_of_those_shown(browser):
    page = Page(browser, shop_log().close(100, "shop.mlpd")).view("Allocations")

    assert page.texts("main h2") == ["Over time", "Allocation sites", "Types", "Methods"]
    assert page.texts("#sites tbody tr:nth-child(4) td")[:6] == [
        *("Shop.Cart.Find [inlined?]", "Cart.cs:70", "Shop.Cart (closure)", "closure", "1", "250 B")
    ]
    assert len(page.texts("#sites .notes li")) == 4
    page.type("#sites input", "Name")
    assert [note.split(":")[0] for note in page.texts("#sites .notes li")] == ["concat"]


def test_source_is_shown_as_text_and_a_click_hides_it(browser):
    page = Page(browser, path=page_of("Cart.cs", written("Cart.cs", SOURCE.encode())))
    marked = [f"10 {AROUND_10[3].strip()}"]

    assert page.view("Allocations").texts(".source mark") == marked
    assert browser.execute_script("return document.images.length") == 0
    for count in 0, 7:
        assert len(page.click("#sites button", "Cart.cs:10").texts(".source span")) == count
    assert page.click("#sites a", "Shop.Cart.Add").texts("#flame .source mark") == marked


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
