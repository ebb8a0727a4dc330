"""What lsscloud does to the process that it runs in."""

import os
import signal
import subprocess
import sys

import pytest

SIGNAL_WITHIN_LLVM = """
import signal, sys, time
import numba
from numba.core.codegen import CPUCodeLibrary
import lsscloud.cli

hook, sent = CPUCodeLibrary._object_getbuffer_hook, []

def interrupted(module):
    if not sent:
        sent.append(True)
        signal.raise_signal(int(sys.argv[1]))
    return hook(module)

def work():
    numba.njit(lambda x: x + 1)(1)
    time.sleep(5)

CPUCodeLibrary._object_getbuffer_hook = staticmethod(interrupted)
signal.signal(signal.SIGINT, signal.default_int_handler)
lsscloud.cli.main = work
try:
    lsscloud.cli.script()
except KeyboardInterrupt:
    sys.exit(130)
"""

WATCH_THE_ALLOCATOR = """
import sys
sys.addaudithook(lambda event, details: event == "ctypes.dlsym" and print(details[1]))
import lsscloud.tiling.passes, lsscloud.tiling.halos, lsscloud.cli
print("imported")
lsscloud.cli.main = lambda: None
lsscloud.cli.script()
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_that_comes_while_a_kernel_loads_stops_the_command_cleanly(number):
    command = [sys.executable, "-c", SIGNAL_WITHIN_LLVM, str(number.value)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 128 + number
    assert "Traceback" not in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="the setting is glibc's")
def test_only_the_command_changes_the_allocator_and_never_an_import():
    environment = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    output = subprocess.check_output([sys.executable, "-c", WATCH_THE_ALLOCATOR], env=environment)
    on_import, _, later = output.partition(b"imported")
    assert b"mallopt" not in on_import
    assert b"mallopt" in later
