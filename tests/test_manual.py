"""Run the shell commands and Python snippets of README.md and docs/, on small inputs and with tiny training budgets.

Commands run in this process, without a shell. A command that cannot run here must be listed in `SKIP_REASONS`.
"""

import contextlib
import glob
import re
import shlex
import shutil
import socket
import sys
from pathlib import Path
from string import Template

import fire
import monai.bundle
import numpy as np
import pytest
from helpers import make_drive, make_rossa, make_synthetic_pair, save_dicom, save_image
from monai.utils import ensure_tuple
from PIL import Image
from skimage.data import retina

import retina_vessels
from retina_vessels import cli
from retina_vessels.cli.arguments import quote_arguments

REPOSITORY_ROOT = Path(__file__).parents[1]
PAGES = [REPOSITORY_ROOT / "README.md", *sorted(REPOSITORY_ROOT.glob("docs/*.md"))]
SKIP_REASONS = {
    r"^make ": "creates an environment or runs this suite; CI runs make, and test_installation.py runs the demo",
    r"^torchrun ": "starts four processes; test_sharding.py runs both commands on two",
    r"^srun ": "requires Slurm",
    r"^retina-vessels label |^monailabel ": "installs and starts a server; test_server.py runs both apps",
    r"^retina-vessels data (?!.*--source)": "downloads a data set",
}
TRAINING_BUDGET = {"epochs": 1, "steps_per_epoch": 1, "batch_size": 2, "crop_size": 64, "crops#size": 64, "views": 1}
PHOTOGRAPH_TRAINING_BUDGET = TRAINING_BUDGET | {"diameter": 96}
EXPERIMENT_BUDGETS = {"crossval": {"--folds": "2"}, "ablate": {"--seeds": "1"}}
PHOTOGRAPH_SIZE = 512


def read_blocks(page):
    """Return the (language, text) of each shell or Python code block."""
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def list_commands(block):
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in block.replace("\\\n", " ").splitlines())
    return [line.removeprefix(".venv/bin/") for line in lines if line]


def expand_arguments(command, variables):
    """Apply the shell's variable, tilde and wildcard expansion, and remove the quotes."""
    arguments = []
    for token in shlex.split(Template(command).substitute(variables), posix=False):
        if token[0] in "'\"":
            arguments.append(token[1:-1])
        else:
            pattern = token.replace("~/", "home/")
            arguments += sorted(glob.glob(pattern)) or [pattern]  # noqa: PTH207
    return arguments


def limit_experiment(arguments):
    """Reduce the number of folds and seeds, and train two variants. The other variants need only exist."""
    subcommand, bundle = arguments[:2]
    options = dict(zip(arguments[3::2], arguments[4::2], strict=True)) | EXPERIMENT_BUDGETS[subcommand]
    if subcommand == "ablate":
        ablations = sorted(path.stem for path in Path("bundles", bundle).glob("configs/ablations/*.json"))
        variants = options["--variants"].split(",") if "--variants" in options else ablations
        overlays = [*Path("bundles", bundle).glob("configs/*/*.json"), *Path("bundles/baselines").glob("*.json")]
        assert set(variants) <= {path.stem for path in overlays}
        options["--variants"] = f"{variants[0]},{variants[-1]}"
    return [*arguments[:3], *(argument for option in options.items() for argument in option)]


def run_command(arguments, monkeypatch):
    match arguments:
        case ["retina-vessels", *cli_arguments]:
            if cli_arguments[0] in EXPERIMENT_BUDGETS:
                cli_arguments = limit_experiment(cli_arguments)
            monkeypatch.setattr(sys, "argv", ["retina-vessels", *cli_arguments])
            try:
                cli.main()
            except SystemExit as error:
                assert not error.code, arguments
        case ["python", "-m", "monai.bundle", *monai_arguments]:
            fire.Fire(monai.bundle, monai_arguments)
        case _:
            pytest.fail(f"{shlex.join(arguments)} is neither runnable nor in SKIP_REASONS")


def run_shell_block(block, variables, monkeypatch):
    for command in list_commands(block):
        if assignment := re.fullmatch(r"(\w+)=(\S+)", command):
            variables[assignment[1]] = assignment[2]
        elif not any(re.search(pattern, command) for pattern in SKIP_REASONS):
            run_command(expand_arguments(command, variables), monkeypatch)
        elif command.startswith("retina-vessels "):
            quote_arguments(cli.COMMANDS, expand_arguments(command, variables)[1:])  # raises for an unknown option


def write_photographs(photograph, mask):
    save_image(Path("eye.jpg"), photograph, quality=95)
    for directory in ("my_images", "IMAGES", "more"):
        save_image(Path(directory, "eye.jpg"), photograph, quality=95)
    save_dicom(Path("more/eye.dcm"), photograph, "RGB")
    for name, step in (("1_L", 1), ("2_R", -1)):
        for directory in ("photographs", "images"):
            save_image(Path(directory, f"{name}.png"), photograph[:, ::step])
        for directory in ("masks", "labels"):
            save_image(Path(directory, f"{name}.png"), mask[:, ::step])
    rows = ["1_L.png,25,P1,control", "2_R.png,25,P2,diabetes", "eye.dcm,25,P3,control"]
    Path("cohort.csv").write_text("\n".join(["file,pixel_size_um,participant,group", *rows]))
    review_rows = [f"accepted,{row}" for row in (*rows, "0.png,,P4,control", "1.png,,P5,diabetes")]
    Path("review.csv").write_text("\n".join(["review_decision,file,pixel_size_um,participant,group", *review_rows]))


def write_datasets(photograph, mask):
    for subject in (1, 2, 3, 10, 11, 12):
        save_image(Path(f"CHASE_DB1/Image_{subject:02}L.jpg"), photograph[::4, ::4])
        for observer, offset in (("1st", 0), ("2nd", 1)):
            save_image(Path(f"CHASE_DB1/Image_{subject:02}L_{observer}HO.png"), mask[offset::4, ::4])
    make_rossa(Path("ROSSA"))
    shutil.make_archive("home/Downloads/DRIVE", "zip", make_drive(Path("home/DRIVE")))
    for index in range(2):
        save_image(Path(f"angiograms/{index}.png"), make_synthetic_pair(index, (304, 304))[0])


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    """The files that the manual's examples name."""
    photograph = np.array(Image.fromarray(retina()).resize((PHOTOGRAPH_SIZE, PHOTOGRAPH_SIZE), Image.LANCZOS))
    mask = retina_vessels.segment(photograph, bundle="vfgsnet_fundus").mask
    directory = tmp_path_factory.mktemp("manual")
    with contextlib.chdir(directory):
        write_photographs(photograph, mask)
        write_datasets(photograph, mask)
    return directory


# The commands that create the files which a page assumes from other pages.
PREREQUISITES = {
    "evaluation.md": """
        retina-vessels segment photographs --out results
        retina-vessels evaluate masks labels --out other_scores
    """,
    "summaries.md": "retina-vessels measure masks --out results --table cohort.csv",
    "sharing.md": """
        retina-vessels new mine --images photographs --labels masks
        python -m monai.bundle run training --config_file mine/configs/train.json
    """,
    "monai-label.md": """
        python -m monai.bundle run training --config_file bundles/vfgsnet_fundus/configs/train.json --layout chasedb1 \\
          --dataset_dir CHASE_DB1 --output_dir images/trained/vfgsnet_fundus
    """,
}


@pytest.fixture
def workspace(input_directory, tmp_path, monkeypatch):
    """A working directory with the inputs, where training is cut short and no connection can be opened."""
    shutil.copytree(input_directory, tmp_path, dirs_exist_ok=True)
    for name in ("bundles", "docs"):
        shutil.copytree(REPOSITORY_ROOT / name, tmp_path / name)
    run_monai_bundle = monai.bundle.run

    def run_with_budget(run_id=None, **overrides):
        base_config = Path(ensure_tuple(overrides["config_file"])[0])
        if base_config.name == "train.json":
            overrides |= PHOTOGRAPH_TRAINING_BUDGET if '"diameter"' in base_config.read_text() else TRAINING_BUDGET
        run_monai_bundle(run_id, **overrides)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(monai.bundle, "run", run_with_budget)
    monkeypatch.setattr(cli, "ENVIRONMENT", {})
    for owner, name in ((socket, "getaddrinfo"), (socket.socket, "connect")):
        monkeypatch.setattr(owner, name, lambda *_, **__: pytest.fail("an example tried to use the network"))


@pytest.mark.parametrize("page", [page for page in PAGES if read_blocks(page)], ids=lambda page: page.name)
@pytest.mark.usefixtures("workspace")
def test_page_examples_run(page, monkeypatch):
    shell_variables, python_globals = {}, {"__name__": "__main__"}
    run_shell_block(PREREQUISITES.get(page.name, ""), shell_variables, monkeypatch)
    for language, block in read_blocks(page):
        if language == "python":
            exec(compile(block, page.name, "exec"), python_globals)
        else:
            run_shell_block(block, shell_variables, monkeypatch)


@pytest.mark.parametrize("pattern", SKIP_REASONS)
def test_skip_reason_matches_a_documented_command(pattern):
    blocks = [block for page in PAGES for language, block in read_blocks(page) if language == "sh"]
    assert any(re.search(pattern, command) for block in blocks for command in list_commands(block))
