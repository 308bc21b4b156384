import ast
from pathlib import Path

import pigou

FUNCTIONS = ast.FunctionDef, ast.Lambda


def test_no_closure_names_a_lazy_import():
    """It could not be pickled for a worker, unless some earlier call happened to load it."""
    found = []
    for path in Path(pigou.__file__).parent.rglob("*.py"):
        tree = ast.parse(path.read_text())
        imports = [node for node in tree.body if getattr(node, "is_lazy", False)]
        lazy = {alias.asname or alias.name for node in imports for alias in node.names}
        found += [
            f"{path.name}:{node.lineno}"
            for outer in ast.walk(tree)
            if isinstance(outer, FUNCTIONS)
            for inner in ast.walk(outer)
            if isinstance(inner, FUNCTIONS) and inner is not outer
            for node in ast.walk(inner)
            if isinstance(node, ast.Name) and node.id in lazy
        ]
    assert found == []
