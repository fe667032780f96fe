"""The shape of the source: which way imports run, and how a policy's file reads."""

import ast
import inspect
from graphlib import TopologicalSorter

import pytest
from support import ROOT

from manyarms.catalogue import catalogue

SOURCE = ROOT / "src"
LAYERS = [
    {"core"},
    {"io", "spaces"},
    {"models"},
    {"acquisition", "finite", "inference", "report"},
    {"ranking"},
    {"linear", "continuous", "dueling"},
    {"catalogue"},
    {"simulation", "study"},
    {"evaluation", "integrations", "service"},
    {"cli"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text()
    )
    for path in SOURCE.rglob("*.py")
    if not (path.parent.name == "manyarms" and path.name.startswith("__"))
}
STATE_METHODS = [
    "select",
    "update",
    "annotate",
    "cancel",
    "fail",
    "recommend",
    "needs_service",
    "service",
]
POLICY_METHODS = ["stream", "sequential", "defaults", "settle", "regret_bound", "start"]


def imports(node):
    """Our modules that this code imports, also within functions and for types."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names if alias.name in MODULES)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "a relative import would escape these checks"
        for alias in node.names:
            names = f"{node.module}.{alias.name}", node.module
            yield from [name for name in names if name in MODULES][:1]
    else:
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


def test_imports_run_down_the_layers():
    upward = [
        (name, other)
        for name, tree in MODULES.items()
        for other in imports(tree)
        for own, part in [(name.split(".")[1], other.split(".")[1])]
        if part != own and LEVEL[part] >= LEVEL[own]
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: set(imports(tree)) for name, tree in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_only_one_folder_reaches_into_numba():
    users = {
        name
        for name, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom) and "numba" in ast.unparse(node)
    }
    assert {name.rpartition(".")[0] for name in users} == {"manyarms.core.jit"}


def assert_in_order(cls, order):
    """Those named in `order` come in that order, and before any others but special ones."""
    methods = [
        node.name
        for node in cls.body
        if isinstance(node, ast.FunctionDef) and node.name[:2] != "__"
    ]
    expected = [name for name in order if name in methods]
    assert methods[: len(expected)] == expected, cls.name


POLICY_MODULES = {
    entry.make.__module__
    for entry in catalogue()
    if entry.role == "policy" and inspect.isclass(entry.make)
}


@pytest.mark.parametrize("module", sorted(POLICY_MODULES))
def test_a_policy_file_reads_as_constants_kernels_state_settings(module):
    def place(node):
        if isinstance(node, ast.ClassDef) and "settings" in map(ast.unparse, node.decorator_list):
            assert_in_order(node, POLICY_METHODS)
            return 2
        if isinstance(node, ast.ClassDef):
            assert_in_order(node, STATE_METHODS)
        return int(isinstance(node, ast.ClassDef | ast.FunctionDef))

    places = [place(node) for node in MODULES[module].body]
    assert places == sorted(places) and places[-1] == 2
