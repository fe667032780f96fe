"""The shape of the source: which way imports run, and how a policy's file reads."""

import ast
import inspect
from graphlib import TopologicalSorter
from typing import Annotated, Any, get_args, get_origin

import pytest
from support import ROOT

import manyarms as ma
from manyarms.catalogue import catalogue
from manyarms.core.annotations import BY_SPACE
from manyarms.core.jit.fingerprint import is_ours

SOURCE = ROOT / "src"
LAYERS = [
    {"core"},
    {"io", "spaces"},
    {"data"},
    {"models"},
    {"acquisition", "finite", "inference", "report"},
    {"defaults", "ranking"},
    {"linear", "continuous", "dueling"},
    {"analysis", "catalogue"},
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


def public_signatures():
    """Each exported function, and each field and public method of an exported class."""
    for family in (ma, ma.linear, ma.continuous, ma.dueling, ma.finite):
        for thing in (getattr(family, name) for name in family.__all__):
            for owner in filter(is_ours, getattr(thing, "__mro__", [thing])):
                yield owner
                for name, member in vars(owner).items() if inspect.isclass(owner) else ():
                    if name in ("__init__", "__call__") or not name.startswith("_"):
                        wrapped = (getattr(member, n, None) for n in ("__func__", "fget", "func"))
                        yield from filter(inspect.isfunction, (member, *wrapped))


def is_vague(hint):
    """`Any` may stand for the values of plain data, and where the space decides the type."""
    origin, parts = get_origin(hint), get_args(hint)
    if isinstance(hint, str):
        return "Any" in hint.replace("[str, Any]", "")
    if origin is Annotated:
        return BY_SPACE not in parts and is_vague(parts[0])
    if str(getattr(origin, "__module__", "")).startswith("numpy") or parts == (str, Any):
        return False
    return hint is Any or any(map(is_vague, hint if isinstance(hint, list) else parts))


def test_public_signatures_have_real_types():
    vague = {
        f"{each.__module__}: {each.__qualname__}: {name}"
        for each in public_signatures()
        for name, hint in inspect.get_annotations(each).items()
        if is_vague(hint) and not name.startswith("_")
    }
    assert not vague, "\n".join(sorted(vague))
