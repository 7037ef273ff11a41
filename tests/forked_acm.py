"""`acm` as a process that is forked from one that has done the imports, which take seconds for a server.

It has its own id, folder, environment and streams, and can be killed like any other. Tests of how the command starts
or prints use the installed one. As a program, it takes `serve SOCKET` or `call SOCKET WORDS...`.
"""

import atexit
import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib import import_module

PRELOADED = (
    *("acm_planner.cli", "acm_planner.compiler", "acm_planner.solving.solver", "acm_planner.views.formats"),
    *("acm_planner.views.progress", "acm_runtime.api.oneshot", "acm_runtime.audit.verification"),
    *("acm_planner.server.serving", "mcp.server.stdio", "mcp.server.streamable_http_manager"),
)


class Forked:
    """What the tests need of `subprocess.Popen`. `streams` are the descriptors of standard input, output and error."""

    def __init__(self, words, folder, streams, address=None):
        self.returncode = None
        self._parent = socket.socket(socket.AF_UNIX)
        self._parent.connect(address or parent_address())
        socket.send_fds(self._parent, [b"."], streams)
        self._parent.sendall(json.dumps([list(map(str, words)), str(folder), dict(os.environ)]).encode() + b"\n")
        self.pid = self._next_number()

    def wait(self, timeout=None):
        if self.returncode is None:
            self._parent.settimeout(timeout)
            self.returncode = self._next_number()
            self._parent.close()
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None and not select.select([self._parent], [], [], 0)[0]:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _next_number(self):
        return int(self._parent.recv(12))


def command():
    """The words that stand for `acm` where another program starts it. Signals to that process are not passed on."""
    return [sys.executable, "-IS", __file__, "call", parent_address()]


@cache
def parent_address():
    folder = tempfile.TemporaryDirectory()  # A socket's path must be short, and pytest's folders are not.
    address = f"{folder.name}/acm"
    words = [sys.executable, "-P", __file__, "serve", address]
    parent = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(folder.cleanup)
    atexit.register(parent.communicate)
    assert parent.stdout.readline() == b"ready\n"
    return address


def call(address, *words):
    sys.exit(Forked(words, os.path.realpath("."), [0, 1, 2], address).wait())


def serve(address):
    """Until standard input closes, so that it ends with the tests however they end."""
    listener = socket.create_server(address, family=socket.AF_UNIX)
    for name in PRELOADED:
        with suppress(ModuleNotFoundError):  # An extra that is not installed.
            import_module(name)
    import_module("acm_schemas.expressions").parse("(1)")  # Builds the grammar's tables.
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    print("ready", flush=True)
    while select.select([listener, sys.stdin], [], [])[0] == [listener]:
        with listener.accept()[0] as caller:
            if os.fork() == 0:
                _supervise(caller)


def _supervise(caller):
    """Start the command, and tell the caller its id and then its exit code."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    streams = socket.recv_fds(caller, 1, 3)[1]
    with caller.makefile() as lines:
        request = json.loads(lines.readline())
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    if (child := os.fork()) == 0:
        caller.close()
        _become_acm(*request)
    os.closerange(0, 3)
    with suppress(OSError):
        caller.sendall(b"%12d" % child)
        caller.sendall(b"%12d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)


def _become_acm(words, folder, environment):
    sys.stdin, sys.stdout, sys.stderr = (open(n, mode, 1, closefd=False) for n, mode in enumerate("rww"))  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["acm", *words]
    sys.modules["acm_planner.cli"].main()


if __name__ == "__main__":
    {"serve": serve, "call": call}[sys.argv[1]](*sys.argv[2:])
