"""The programs that read what allocbpf writes."""

from __future__ import annotations

import collections
import os
import re
import shutil
from pathlib import Path
from typing import Any

from harness import DOWNLOADS, ROOT, Word, output_of
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.firefox.service import Service as FirefoxService

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
FIREFOX = "/usr/lib/firefox-esr/firefox-esr"
GECKODRIVER = DOWNLOADS / "geckodriver" / "bin" / "geckodriver"
GO = "/usr/lib/go-1.19/bin/go"
SPEEDSCOPE = ROOT / "node_modules" / "speedscope" / "dist" / "release" / "index.html"

# It stays off the network.
CHROMIUM_FLAGS = """--headless --disable-quic --no-first-run --disable-background-networking
    --disable-sync --disable-component-update --window-size=1400,1300""".split()


def start_chromium(*more_flags: str) -> Any:
    options: Any = webdriver.ChromeOptions()
    options.binary_location = str(shutil.which("chromium"))
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in CHROMIUM_FLAGS + list(more_flags) + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    return webdriver.Chrome(service=Service(str(shutil.which("chromedriver"))), options=options)


def start_firefox() -> Any:
    options: Any = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    for flag in "--headless", "--width=1400", "--height=1300":
        options.add_argument(flag)
    options.set_preference("network.dns.disabled", True)  # so that it stays off the network
    service = FirefoxService(
        str(GECKODRIVER), log_path=os.devnull, env={**os.environ, "HOME": os.getcwd()}
    )
    return webdriver.Firefox(service=service, options=options)


def flamegraph(folded: str) -> str:
    """It shortens names by bytes, which can split a character."""
    return output_of("perl", FLAMEGRAPH, input=folded, errors="replace")


def pprof(path: Word, *options: Word) -> str:
    return output_of(GO, "tool", "pprof", *options, path, env={"HOME": str(Path.cwd())})


def pprof_stacks(path: Word, *options: Word) -> dict[tuple[str, ...], int]:
    """As pprof has them, from the root."""
    stacks: dict[tuple[str, ...], int] = collections.Counter()
    for block in re.split(r"^-+\+-+$", pprof(path, "-traces", *options), flags=re.M)[1:-1]:
        first, *others = [
            line for line in block.split("\n")[1:-1] if not re.match(r" *\w+:  ", line)
        ]
        value, leaf = first.split(None, 1)
        frames = *(line[13:] for line in reversed(others)), leaf
        stacks[tuple(frame.removesuffix(" (inline)") for frame in frames)] += int(
            value.rstrip("Bns")
        )
    return {frames: value for frames, value in stacks.items() if value}  # 0: another metric's


def mprof_sections(path: Word) -> dict[str, str]:
    """What mprof-decoder reports, under the first word of each section's subject."""
    sections: dict[str, str] = collections.defaultdict(str)
    for text in output_of("mprof-decoder", path).split("\nReporting ")[1:]:
        sections[text.split()[0]] += text
    return dict(sections)
