"""Running MONAI Label's server, and timing the requests of its clients."""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import requests
import torch
from PIL import Image

from benchmarks import inputs
from retina_vessels.labelling.environment import install_server_environment

IMAGE_COUNT = 6
POLL_INTERVAL_SECONDS = 0.3


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@dataclass(frozen=True)
class LabelClient:
    session: requests.Session
    port: int

    def send_request(self, method: str, path: str, status: int = 200, **arguments: Any) -> requests.Response:
        """Raise `RuntimeError` unless the response has the expected `status`."""
        response = self.session.request(method, f"http://127.0.0.1:{self.port}{path}", **arguments)
        if response.status_code != status:
            raise RuntimeError(f"expected status {status}, got {response.status_code}: {response.text}")
        return response

    def get_info(self) -> dict[str, Any]:
        return self.send_request("GET", "/info/").json()

    def request_inference(self, model: str, image: str, files: Any = None, **params: object) -> bytes:
        query, data = {"image": image, "output": "image"}, {"params": json.dumps(params)}
        return self.send_request("POST", f"/infer/{model}", params=query, data=data, files=files).content


@contextmanager
def run_server(*command: object, output: int | None = None) -> Iterator[LabelClient]:
    """Run `command` with a free port, and wait until it responds. `output` is its stdout and stderr."""
    port = find_free_port()
    arguments = [*map(str, command), "--port", str(port)]
    with subprocess.Popen(arguments, stdout=output, stderr=output) as process, requests.Session() as session:
        session.trust_env = False
        client = LabelClient(session, port)
        try:
            while process.poll() is None:
                with suppress(requests.ConnectionError):
                    client.get_info()
                    break
                time.sleep(POLL_INTERVAL_SECONDS)
            else:
                raise RuntimeError(f"the server exited with status {process.returncode}")
            yield client
        finally:
            process.kill()


def run_label_server(directory: Path, output: int | None = None) -> AbstractContextManager[LabelClient]:
    return run_server(sys.executable, "-m", "retina_vessels", "label", directory, output=output)


def time_label_server(
    make_image: Callable[[int, int], Image.Image], image_size: tuple[int, int], device: torch.device, directory: Path
) -> str:
    """Time the start of the server, and then what 3D Slicer requests for each image: its pixels and its mask."""
    install_server_environment()
    images = inputs.write_copies(make_image(*image_size), directory / "images", IMAGE_COUNT)
    start_time = time.perf_counter()
    with run_label_server(images, subprocess.DEVNULL) as client:
        times = [time.perf_counter()]
        for index in map(str, range(IMAGE_COUNT)):
            client.send_request("GET", "/datastore/image", params={"image": index})
            times.append(time.perf_counter())
            client.request_inference(
                "vessels", index, device=str(device), result_extension=".nrrd", result_dtype="uint8"
            )
            times.append(time.perf_counter())
    durations = np.diff(times)
    return (
        f"ready in {times[0] - start_time:.1f} s; first mask in {durations[1]:.1f} s; "
        f"then {np.median(durations[2::2]):.2f} s to open an image and {np.median(durations[3::2]):.2f} s for its mask"
    )
