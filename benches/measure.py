"""Times a command and takes its peak memory.

A child's peak starts from that of its parent, so the command is started from a small process:
this file, run as a script.
"""

import json
import os
import signal
import subprocess
import sys
import time
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    # "ok", "timeout" or "failed"
    status: str
    stderr: str


def measure(command: list[str], cap: float) -> Run:
    """Runs `command`, and kills it after `cap` seconds."""
    done = subprocess.run(
        [sys.executable, "-S", __file__, str(cap), *command],
        capture_output=True,
        text=True,
        check=True,
    )
    seconds, peak_bytes, status = json.loads(done.stdout.splitlines()[-1])
    return Run(seconds, peak_bytes, status, done.stderr)


def _supervise(cap: float, command: list[str]) -> None:
    start = time.perf_counter()
    child = os.posix_spawn(command[0], command, os.environ)
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.setitimer(signal.ITIMER_REAL, cap)
    _, code, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    status = "ok" if code == 0 else "timeout" if seconds >= cap else "failed"
    unit = 1 if sys.platform == "darwin" else 1024
    print("\n" + json.dumps([seconds, usage.ru_maxrss * unit, status]))


if __name__ == "__main__":
    _supervise(float(sys.argv[1]), sys.argv[2:])
