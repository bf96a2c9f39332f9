import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest

from custom_nets.utils.imports import hide_modules
from custom_nets.utils.workers import Worker, WorkerCrashError, call_in_parent, is_worker_process


@pytest.fixture
def worker():
    worker = Worker({"ADDED_VARIABLE": "7"})
    yield worker
    worker.close()


def test_call_runs_in_another_process_with_the_added_environment(worker):
    assert worker.call(os.getpid) != os.getpid()
    assert worker.call(partial(os.getenv, "ADDED_VARIABLE")) == "7"
    assert worker.call(is_worker_process)
    assert not is_worker_process()


def test_modules_hidden_in_the_parent_are_hidden_in_the_worker(worker):
    with hide_modules(["tabnanny", "os"]):
        assert worker.call(partial(find_spec, "tabnanny")) is None
        assert worker.call(partial(find_spec, "pyclbr")).name == "pyclbr"
    assert find_spec("tabnanny") and sys.modules["os"] is os


def test_callback_runs_in_the_calling_thread(worker):
    assert worker.call(partial(call_in_parent, os.getpid)) == os.getpid()
    assert worker.call(partial(call_in_parent, threading.get_native_id)) == threading.get_native_id()


def test_array_larger_than_the_pipe_arrives_whole(worker):
    values = np.arange(1_000_000)
    np.testing.assert_array_equal(worker.call(partial(call_in_parent, partial(np.negative, values))), -values)


@pytest.mark.parametrize("call", [partial(int, "x"), partial(call_in_parent, partial(int, "x"))])
def test_exception_is_raised_in_the_caller_and_the_process_survives(worker, call):
    process_id = worker.call(os.getpid)
    with pytest.raises(ValueError, match="invalid literal"):
        worker.call(call)
    assert worker.call(os.getpid) == process_id


def test_output_of_a_library_does_not_enter_the_channel(worker, capfd):
    assert worker.call(partial(os.write, 1, b"noise")) == 5
    assert capfd.readouterr().err == "noise"


def test_crash_fails_one_call_and_the_next_starts_a_new_process(worker):
    process_id = worker.call(os.getpid)
    with pytest.raises(WorkerCrashError, match="status -9"):
        worker.call(partial(os.kill, process_id, signal.SIGKILL))
    assert worker.call(os.getpid) != process_id


def test_kill_ends_a_call_in_progress_and_every_later_one(worker):
    worker.call(os.getpid)
    with ThreadPoolExecutor() as pool:
        future = pool.submit(worker.call, partial(time.sleep, 600))
        worker.kill()
        assert isinstance(future.exception(timeout=60), WorkerCrashError)
    with pytest.raises(WorkerCrashError, match="closed"):
        worker.call(os.getpid)


def test_busy_worker_ends_when_its_parent_is_killed():
    program = (
        "import functools, os, time; from custom_nets.utils.workers import Worker; worker = Worker({}); "
        "print(worker.call(os.getpid), flush=True); worker.call(functools.partial(time.sleep, 600))"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as parent:
        parent.stdout.readline()
        time.sleep(0.2)
        parent.kill()
        assert parent.communicate(timeout=60)[1] == b""  # the worker shares this pipe, so it ends with the worker
