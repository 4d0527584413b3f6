"""The live table."""

import re
import signal
import time

import pytest
from harness import ALLOCBPF, wait_until
from terminal import Terminal

HEADING = "Allocating method"


@pytest.fixture
def busy(any_load):
    any_load.tell("cycle 600 200")
    return any_load


def test_it_follows_the_target_and_the_window_and_gives_way_to_the_report(load):
    load.tell("cycle 600 200")
    with Terminal(ALLOCBPF, "-p", load.pid) as terminal:
        wait_until(lambda: re.search(r"Pauses +[1-9]", terminal.read()), "a pause")
        first = terminal.wait_for("Known.Worker.MakeMedium")
        terminal.resize(40, 30)
        wait_until(lambda: re.search(r"share Type", terminal.read()), "a narrow table")
        narrow = terminal.read()
        terminal.resize(100, 30)
        terminal.type("\x03")
        assert terminal.finish() == 0 and terminal.is_restored()

    assert re.search(r"Allocating [\d.]+ [MG]iB/s", first) and HEADING in first
    assert re.search(r"% Known.Medium\n", narrow) and narrow.count("Lost") == 1
    assert "Types (estimated)" in terminal.history() and HEADING not in terminal.history()


@pytest.mark.parametrize("by", [signal.SIGTERM, signal.SIGKILL], ids=lambda by: by.name)
@pytest.mark.long_on("Mono")
def test_the_terminal_is_as_it_was_after(busy, by):
    with Terminal(ALLOCBPF, "-p", busy.pid, "--stat", "--alloc") as terminal:
        terminal.wait_for("Method on the CPU")
        terminal.process.send_signal(by)
        terminal.finish()
        assert terminal.is_restored()


@pytest.mark.long
def test_a_stopped_terminal_does_not_stop_the_recording(busy, log):
    with Terminal(ALLOCBPF, "-p", busy.pid, "-o", log) as terminal:
        terminal.wait_for("recording")
        terminal.type("\x13")
        time.sleep(1.2)
        size = log.stat().st_size
        wait_until(lambda: log.stat().st_size > size, "a flush")


@pytest.mark.long_on("Mono")
def test_no_color_gets_one_plain_line(busy):
    with Terminal(ALLOCBPF, "-p", busy.pid, NO_COLOR="1") as terminal:
        terminal.wait_for(" lost  most: ")
        terminal.type("\x03")
        assert terminal.finish() == 0

    assert b"\x1b" not in terminal.raw
    assert "most:" not in terminal.history()


@pytest.mark.long_on("Mono")
def test_a_pager_and_a_launched_command_have_the_terminal_to_themselves(busy):
    piped = Terminal("sh", "-c", f"{ALLOCBPF} -p {busy.pid} -d 1.5 | cat")
    launch = Terminal(ALLOCBPF, "--stat", "--", "sh", "-c", "printf one; sleep 1.5; echo ' two'")
    with piped, launch:
        assert piped.finish() == launch.finish() == 0

    assert b"\x1b" not in piped.raw + launch.raw and "one two\n" in launch.history()


@pytest.mark.long
def test_ctrl_z_takes_it_off_the_screen_until_fg(busy):
    with Terminal("bash", "--norc", "-i", PS1="ready> ", HISTFILE="") as terminal:
        terminal.type(f"{ALLOCBPF} -p {busy.pid} -d 1m\n")
        terminal.wait_for(HEADING)
        terminal.type("\x1a")
        assert HEADING not in terminal.wait_for("Stopped")
        terminal.type("fg\n")
        terminal.wait_for(HEADING)
        terminal.type("\x03")
        terminal.wait_for("Heaviest stacks")
