"""A module imports only from its own package and from the layers before it."""

import ast

import pytest

# Packages on one line may not import each other.
LAYERS = """
custom_nets.errors custom_nets.enums
custom_nets.types custom_nets.utils
custom_nets.io custom_nets.imaging custom_nets.ops custom_nets.processes custom_nets.workflow custom_nets.overrides
custom_nets.blocks custom_nets.data custom_nets.metrics
custom_nets.networks custom_nets.evaluation custom_nets.losses
custom_nets.transforms
custom_nets.engines
custom_nets.bundle
retina_vessels.types
retina_vessels.measurement retina_vessels.quality retina_vessels.inference
retina_vessels.results
retina_vessels.cohort
retina_vessels.api retina_vessels.studies retina_vessels.bundling
retina_vessels retina_vessels.labelling
retina_vessels.cli
retina_vessels.__main__ benchmarks
"""
LEVELS = {package: level for level, line in enumerate(LAYERS.split("\n")) for package in line.split()}
TORCH_FREE = (
    *(
        f"custom_nets.{name}"
        for name in ("errors", "enums", "types", "utils", "io", "imaging", "metrics", "evaluation")
    ),
    *(f"retina_vessels.{name}" for name in ("types", "measurement", "quality", "results")),
)


def get_package(module):
    parts = module.split(".")
    return "benchmarks" if parts[0] == "benchmarks" else ".".join(parts[:2])


def list_imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if get_package(name) in LEVELS else node.module for name in names)


@pytest.fixture(scope="module")
def imports_by_module(repository_root):
    directories = {repository_root: "custom_nets/**/*.py", repository_root / "tools": "*/**/*.py"}
    return {
        ".".join(path.relative_to(directory).with_suffix("").parts).removesuffix(".__init__"): set(list_imports(path))
        for directory, pattern in directories.items()
        for path in directory.glob(pattern)
    }


def test_every_package_has_a_layer(imports_by_module):
    assert set(map(get_package, imports_by_module)) == {*LEVELS, "custom_nets"}


def test_imports_follow_the_layer_order(imports_by_module):
    violations = [
        (module, name)
        for module, names in imports_by_module.items()
        for name in names
        if get_package(name) in LEVELS.keys() - {get_package(module)}
        and LEVELS[get_package(name)] >= LEVELS[get_package(module)]
    ]
    assert violations == []


def test_array_layers_do_not_import_torch(imports_by_module):
    for module, names in imports_by_module.items():
        if get_package(module) in TORCH_FREE:
            packages = set(map(get_package, names))
            assert not {name.split(".")[0] for name in names} & {"torch", "monai", "ignite"}, module
            assert packages & LEVELS.keys() <= set(TORCH_FREE), module
