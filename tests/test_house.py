"""The shape of the source: which way imports run, and how a policy's file reads."""

import ast
from graphlib import TopologicalSorter

from support import ROOT

SOURCE = ROOT / "src"
LAYERS = [
    {"core"},
    {"finite"},
    {"linear", "continuous", "dueling", "report"},
    {"ranking", "simulation"},
    {"study"},
    {"cli"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text()
    )
    for path in SOURCE.glob("manyarms/*/**/*.py")
}


def imports(node):
    """Our modules that this code imports, leaving out those named only for their types."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names if alias.name in MODULES)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "a relative import would escape these checks"
        for alias in node.names:
            names = f"{node.module}.{alias.name}", node.module
            yield from [name for name in names if name in MODULES][:1]
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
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
