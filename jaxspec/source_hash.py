"""A hash of a part's code, by which runs of an edited network are told apart."""

import ast
import hashlib
import inspect
import sys
import textwrap
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

_Definition = ast.Module | ast.FunctionDef | ast.ClassDef


def source_hash(value: Any, package: str) -> str | None:
    """Hash a class or a function, with the rest of the user's code that it uses.

    The user's code is every file that is not installed, and the installed ``package``. Comments,
    docstrings and layout do not count. Without any source to read, this returns None.
    """
    module = sys.modules.get(getattr(value, "__module__", ""))
    try:
        nodes = [_parse(inspect.getsource(value))]
        if module and _is_own(module, package):
            nodes += _dependencies(nodes[0], module, package, {module.__name__})
    except (OSError, TypeError, SyntaxError):
        # A notebook keeps the source of a class's methods, but not of the class.
        methods = filter(inspect.isfunction, getattr(value, "__dict__", {}).values())
        try:
            nodes = [_parse(inspect.getsource(method)) for method in methods]
        except (OSError, SyntaxError):
            nodes = []
    code = "\n".join(map(ast.unparse, nodes))
    return hashlib.sha256(code.encode()).hexdigest()[:16] if code else None


def is_own_file(file: str | Path) -> bool:
    """Say whether a file is neither Python's, nor jaxspec's, nor an installed package's."""
    path = Path(file).resolve()
    others = Path(ast.__file__).resolve().parent, Path(__file__).resolve().parent
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return path.suffix == ".py" and not installed and not any(map(path.is_relative_to, others))


def _is_own(module: ModuleType, package: str) -> bool:
    file = getattr(module, "__file__", None) or ""
    in_package = package != "jaxspec" and module.__name__.partition(".")[0] == package
    return file.endswith(".py") and (in_package or is_own_file(file))


def _parse(source: str) -> ast.AST:
    tree = ast.parse(textwrap.dedent(source))
    for node in ast.walk(tree):
        if isinstance(node, _Definition) and ast.get_docstring(node) is not None:
            del node.body[0]
    return tree


def _parse_module(module: ModuleType) -> Any:
    return _parse(Path(str(module.__file__)).read_text(encoding="utf-8-sig"))


def _dependencies(user: ast.AST, module: ModuleType, package: str, read: set[str]) -> list[ast.AST]:
    """Return the statements of a module that some code needs, and the modules that they import."""
    statements, needed = _parse_module(module).body, [user]
    for node in needed:  # The list grows as it is walked.
        names = {"*", *(one.id for one in ast.walk(node) if isinstance(one, ast.Name))}
        needed += [one for one in statements if one not in needed and names & _defined_by(one)]
    found = [node for node in needed[1:] if not isinstance(node, ast.Import | ast.ImportFrom)]
    for name in (name for node in needed for name in _imported_by(node, module)):
        imported = sys.modules.get(name)
        if imported and name not in read and _is_own(imported, package):
            read.add(name)
            whole = _parse_module(imported)
            found += [whole, *_dependencies(whole, imported, package, read)]
    return found


def _defined_by(statement: ast.AST) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.alias):
        return {statement.asname or statement.name.partition(".")[0]}
    if isinstance(statement, ast.Name):
        return {statement.id} if isinstance(statement.ctx, ast.Store) else set()
    if isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test):
        return set()
    return {name for child in ast.iter_child_nodes(statement) for name in _defined_by(child)}


def _imported_by(code: ast.AST, module: ModuleType) -> list[str]:
    names = []
    for node in ast.walk(code):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (module.__package__ or not node.level):
            source = resolve_name("." * node.level + (node.module or ""), module.__package__)
            names += [source, *(f"{source}.{alias.name}" for alias in node.names)]
    return names
