"""Worker processes that run one call at a time, and can call back into their parent.

`multiprocessing` would import the user's main module again, which a script without a `__main__` guard cannot survive,
and its pools fail every pending call when one process dies.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import IO, NamedTuple, cast

from custom_nets.utils.imports import hide_modules, list_hidden_modules

GC_THRESHOLD = 100_000  # with the default, collections add a second to importing PyTorch and MONAI
PARENT_POLL_SECONDS = 0.1
_WORKER_PROGRAM = f"from {__name__} import serve_parent; serve_parent()"


class WorkerCrashError(Exception):
    """A worker process ended during a call."""


class _Outcome(NamedTuple):
    value: object = None
    error: Exception | None = None


def _capture_outcome(call: Callable[[], object]) -> _Outcome:
    try:
        return _Outcome(call())
    except Exception as error:
        return _Outcome(error=error)


class _Channel(NamedTuple):
    """Both ends use the same protocol: a message is either a call or the outcome of the peer's latest call."""

    reader: IO[bytes]
    writer: IO[bytes]

    def send(self, message: object) -> None:
        pickle.dump(message, self.writer, pickle.HIGHEST_PROTOCOL)  # writes an array's buffer without a copy
        self.writer.flush()

    def serve_until_outcome(self) -> _Outcome:
        while not isinstance(message := pickle.load(self.reader), _Outcome):
            self.send(_capture_outcome(message))
        return message

    def request(self, call: Callable[[], object]) -> _Outcome:
        self.send(call)
        return self.serve_until_outcome()


def _unwrap(outcome: _Outcome) -> object:
    if outcome.error:
        raise outcome.error
    return outcome.value


class Worker:
    """A process that starts on the first call, and again after a crash. One thread at a time may call it.

    Args:
        environment: variables to add to the parent's.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **environment}
        self._process: subprocess.Popen[bytes] | None = None
        self._is_closed = False
        self._lock = threading.Lock()

    def _get_process(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._is_closed:
                raise WorkerCrashError("the worker is closed")
            self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-c", _WORKER_PROGRAM, *list_hidden_modules()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=self._environment,
                process_group=0,  # Ctrl-C goes to the parent alone, which then kills its workers
            )
            return self._process

    def call[T](self, call: Callable[[], T]) -> T:
        """Run a picklable `call` in the worker. Its callbacks run in this thread."""
        process = self._get_process()
        assert process.stdin and process.stdout
        try:
            outcome = _Channel(process.stdout, process.stdin).request(call)
        except (EOFError, OSError, pickle.UnpicklingError):
            process.kill()
            process.communicate()
            self._process = None
            raise WorkerCrashError(f"its process ended with status {process.returncode}") from None
        return cast(T, _unwrap(outcome))

    def kill(self) -> None:
        """End the process from any thread. A call in progress, and every later one, raises `WorkerCrashError`."""
        with self._lock:
            self._is_closed = True
            if process := self._process:
                process.kill()

    def close(self) -> None:
        """Kill the process and release its pipes. No call may be in progress."""
        self.kill()
        if self._process:
            self._process.communicate()


_parent: _Channel | None = None


def is_worker_process() -> bool:
    return _parent is not None


def call_in_parent[T](call: Callable[[], T]) -> T:
    """From the thread that runs a worker's call, run a picklable `call` in the parent."""
    assert _parent is not None
    return cast(T, _unwrap(_parent.request(call)))


def _exit_when_orphaned(parent_id: int) -> None:
    """A worker must not go on writing files after its parent was killed and has released their lock."""
    while os.getppid() == parent_id:
        time.sleep(PARENT_POLL_SECONDS)
    os._exit(0)


def serve_parent() -> None:
    """A worker's main function. The process exits when its parent has ended."""
    global _parent
    gc.set_threshold(GC_THRESHOLD)
    threading.Thread(target=_exit_when_orphaned, args=(os.getppid(),), daemon=True).start()
    _parent = _Channel(sys.stdin.buffer, os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # a library's own output must not enter the channel
    try:
        with hide_modules(sys.argv[1:]):  # the same as in the parent
            _parent.serve_until_outcome()
    except (EOFError, BrokenPipeError):
        os._exit(0)  # a normal exit would flush the broken pipe again
