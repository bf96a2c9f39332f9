"""Processing inputs concurrently: in threads, or in worker processes that each have a thread here to serve them."""

import threading
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from queue import SimpleQueue

from custom_nets.utils.threads import get_thread_count
from custom_nets.utils.workers import Worker, WorkerCrashError
from retina_vessels.cohort.resources import PIXELS_PER_THREAD, PixelBudget, choose_worker_count, count_pixels
from retina_vessels.cohort.task import Job, Task, TaskOutput, create_task
from retina_vessels.results.result import Result
from retina_vessels.results.store import ResultsStore
from retina_vessels.types import ImageRecord

THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


class _Pool:
    def __init__(self, worker_count: int) -> None:
        thread_count = worker_count or get_thread_count()
        environment = dict.fromkeys(THREAD_COUNT_VARIABLES, str(max(1, get_thread_count() // thread_count)))
        self.threads = ThreadPoolExecutor(thread_count)
        self._budget = PixelBudget(PIXELS_PER_THREAD * thread_count)
        self._is_stopped = threading.Event()
        self._workers = [Worker(environment) for _ in range(worker_count)]
        self._idle_workers: SimpleQueue[Worker] = SimpleQueue()
        for worker in self._workers:
            self._idle_workers.put(worker)

    def _run_in_worker(self, task: Task) -> TaskOutput:
        worker = self._idle_workers.get()
        try:
            return worker.call(task.run)
        except WorkerCrashError as error:
            if self._is_stopped.is_set():  # the input is pending, not failed
                raise
            return task.save_failure(error)
        finally:
            self._idle_workers.put(worker)

    def process_input(self, job: Job, record: ImageRecord, store: ResultsStore | None) -> Result:
        with self._budget.reserve(count_pixels(record)):
            if self._is_stopped.is_set():
                raise CancelledError
            task = create_task(job, record, store)
            result, stored = self._run_in_worker(task) if self._workers else task.run()
        if store and stored:
            store.stored[record.name] = stored
        return result

    def stop(self) -> None:
        """Kill the workers. A thread that runs a task itself finishes it first."""
        self._is_stopped.set()
        for worker in self._workers:
            worker.kill()
        self.threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.close()


def process_inputs(
    job: Job, records: Sequence[ImageRecord], store: ResultsStore | None, worker_count: int | None
) -> Generator[Result, None, None]:
    """The results in order of completion."""
    pool = _Pool(choose_worker_count(worker_count, len(records)))
    try:
        futures = [pool.threads.submit(pool.process_input, job, record, store) for record in records]
        yield from (future.result() for future in as_completed(futures))
    finally:
        pool.stop()
