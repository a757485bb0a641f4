"""`peakline top`, and `report` on a run that is going on."""

import os
import pty
import re
import select
import subprocess
import termios
import time

import pyte
import pytest

from support.harness import MIB, PEAKLINE

PROGRAM = """
    cl_mem first = make(3 * MIB);
    touch(first);
    finish();
    puts("ready");
    fflush(stdout);
    getchar();
    cl_mem second = make(2 * MIB);
    release(first);
    getchar();
    release(second);
"""


@pytest.fixture
def running(harness):
    command = [PEAKLINE, "run", "-q", "-o", "run", harness.build(PROGRAM)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(
        command, cwd=harness.folder, env=harness.environment, **pipes
    ) as launcher:
        assert launcher.stdout.readline() == b"ready\n"
        yield launcher


class Terminal:
    def __init__(self, harness):
        self.outer, self.inner = pty.openpty()
        self.screen = pyte.Screen(110, 30)
        self.stream = pyte.ByteStream(self.screen)
        termios.tcsetwinsize(self.inner, (30, 110))
        environment = {**harness.environment, "TERM": "xterm"}
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), self.inner)
        self.top = subprocess.Popen([PEAKLINE, "top"], cwd=harness.folder, env=environment, **ends)

    def wait_for(self, text):
        deadline = time.monotonic() + 60
        while text not in (shown := "\n".join(self.screen.display)):
            assert time.monotonic() < deadline, shown
            assert select.select([self.outer], [], [], 60)[0], shown
            self.stream.feed(os.read(self.outer, 65536))


def test_top_follows_a_run_to_its_end(harness, running):
    terminal = Terminal(harness)
    terminal.wait_for("Now 3.0 MiB")
    running.stdin.write(b"\n")
    terminal.wait_for("Now 2.0 MiB")
    terminal.wait_for("opencl:0   peak 5.0 MiB")
    running.stdin.write(b"\n")
    terminal.wait_for("exited 0")
    assert terminal.top.wait(60) == 0


@pytest.mark.parametrize("way", ["key", "signal"])
def test_leaving_top_restores_the_terminal_and_leaves_the_program_alone(harness, running, way):
    terminal = Terminal(harness)
    terminal.wait_for("q quits")
    assert not termios.tcgetattr(terminal.inner)[3] & termios.ECHO
    os.write(terminal.outer, b"q") if way == "key" else terminal.top.terminate()
    assert terminal.top.wait(60) == 0
    assert termios.tcgetattr(terminal.inner)[3] & termios.ECHO
    assert running.poll() is None


def test_a_run_that_is_going_on_can_be_reported(harness, running):
    time.sleep(1)
    report = harness.report(harness.folder / "run")
    shares = re.findall(r"(\d+)%", harness.peakline("top").stdout)
    assert 0 < max(map(int, shares)) < 200
    assert (report["running"], report["complete"]) == (True, False)
    assert report.space["peak_bytes"] == 3 * MIB
    assert report["findings"] == []
    assert "program is still running after" in harness.peakline("top").stdout
