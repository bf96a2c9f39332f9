"""Training and segmenting on two processes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import make_rossa, make_synthetic_pair, read_csv, save_image, wait_until
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from benchmarks.label_server import find_free_port

ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1"}
SHOW_WEIGHTS = """
import os, sys, torch, monai.bundle
workflow = monai.bundle.create_workflow(workflow_type="train", config_file=sys.argv[1:], **{settings})
workflow.run()
torch.save([workflow.parser.get_parsed_content("network").state_dict(), torch.initial_seed()], os.environ["RANK"])
workflow.finalize()
"""


def torchrun(*arguments, port=None, nodes=1, node=0):
    placement = ["--master_addr=127.0.0.1", f"--master_port={port or find_free_port()}", f"--nnodes={nodes}"]
    placement += [f"--node_rank={node}", f"--nproc_per_node={2 // nodes}"]
    return [sys.executable, "-m", "torch.distributed.run", *placement, *map(str, arguments)]


def test_two_processes_train_one_network_on_different_batches(repository_root, tmp_path):
    configs = [
        str(repository_root / f"bundles/pgmamba_rossa/configs/{name}.json") for name in ("train", "multi_gpu_train")
    ]
    settings = {"dataset_dir": str(make_rossa(tmp_path / "data")), "output_dir": "run", "device": "cpu"}
    settings |= {"epochs": 2, "steps_per_epoch": 25, "val_interval": 1, "batch_size": 1, "crop_size": 64}
    settings |= {"network_def#width": 16, "network_def#depths": [1, 1], "learning_rate": 0.01}
    (tmp_path / "train.py").write_text(SHOW_WEIGHTS.format(settings=settings))
    subprocess.run(torchrun("train.py", *configs), cwd=tmp_path, check=True)
    (first, first_seed), (second, second_seed) = (torch.load(tmp_path / rank) for rank in "01")
    assert first_seed != second_seed
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    assert torch.load(tmp_path / "run/model.pt").keys() == first.keys()
    dices = [event.value for event in EventAccumulator(str(tmp_path / "run")).Reload().Scalars("val_dice")]
    assert len(dices) == 2 and dices[-1] > 0.7

    flags = [f"--{key}={value}" for key, value in (settings | {"epochs": 3}).items()]
    for files, message in ((configs, "resumes after epoch 2"), (configs[0], "other processes")):
        command = torchrun("-m", "monai.bundle", "run", f"--config_file={files}", *flags)
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (message in process.stdout + process.stderr, process.returncode == 0) == (True, files == configs)


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the workers in /proc")
def test_sharded_cohort_equals_single_process_after_sigkill(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(14):
        save_image(Path(f"images/{seed:02}.png"), make_synthetic_pair(seed)[0])
    arguments = ["-m", "retina_vessels", "segment", "images", "--bundle", "pgmamba_rossa", "--device", "cpu", "--out"]
    with subprocess.Popen(torchrun(*arguments, "shared"), stderr=subprocess.DEVNULL) as job:
        wait_until(lambda: job.poll() is not None or len(list(Path("shared").glob(".retina-vessels/*.json"))) >= 2)
        os.kill(int(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()[-1]), signal.SIGKILL)
    assert job.returncode != 0
    finished = {path: path.stat().st_mtime_ns for path in Path("shared").glob(".retina-vessels/*.json")}
    assert 2 <= len(finished) < 14

    Path("images/05.5.png").touch()
    port = find_free_port()
    machines = [
        subprocess.Popen(torchrun(*arguments, "shared", port=port, nodes=2, node=n), env=ONE_THREAD) for n in (0, 1)
    ]
    assert machines[0].wait() == 1
    machines[1].kill()
    assert subprocess.run([sys.executable, *arguments, "alone"], env=ONE_THREAD).returncode == 1
    assert [row["status"] == "failed" for row in read_csv(Path("alone/results.csv"))].count(True) == 1
    for path in (Path("alone/results.csv"), *Path("alone/masks").glob("*.png")):
        assert Path("shared", *path.parts[1:]).read_bytes() == path.read_bytes()
    assert all(path.stat().st_mtime_ns == written for path, written in finished.items())
