"""A hash of a part's code, by which runs of an edited network are told apart."""

import ast
import hashlib
import inspect
import textwrap
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parent


def source_hash(value: Any) -> str | None:
    """Hash a class or a function, with what it uses of its own file and of those beside it."""
    try:
        nodes = [_parse(value)]
        file = Path(inspect.getsourcefile(value) or "").resolve()
        if file.is_file() and "site-packages" not in file.parts and _PACKAGE not in file.parents:
            nodes += _dependencies(nodes[0], file, {file})
    except (OSError, TypeError, SyntaxError):
        # A notebook keeps the source of a class's methods, but not of the class.
        methods = filter(inspect.isfunction, getattr(value, "__dict__", {}).values())
        try:
            nodes = [_parse(method) for method in methods]
        except (OSError, SyntaxError):
            nodes = []
    code = "\n".join(map(ast.unparse, nodes))
    return hashlib.sha256(code.encode()).hexdigest()[:16] if code else None


def _parse(value: Any) -> ast.AST:
    return ast.parse(textwrap.dedent(inspect.getsource(value)))


def _dependencies(user: ast.AST, file: Path, read: set[Path]) -> list[ast.AST]:
    """Return the file's statements that some code needs, and any sibling files that they import."""
    statements, needed = ast.parse(file.read_bytes()).body, [user]
    for node in needed:  # The list grows as it is walked.
        names = {one.id for one in ast.walk(node) if isinstance(one, ast.Name)}
        needed += [one for one in statements if one not in needed and names & _defined_by(one)]
    found: list[ast.AST] = []
    for node in needed[1:]:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            found.append(node)
            continue
        modules = [one.name for one in node.names]
        if isinstance(node, ast.ImportFrom) and node.module:
            modules = [node.module, *(f"{node.module}.{name}" for name in modules)]
        for module in modules:
            sibling = file.parent / f"{module.replace('.', '/')}.py"
            if sibling.is_file() and sibling not in read:
                read.add(sibling)
                whole = ast.parse(sibling.read_bytes())
                found += [whole, *_dependencies(whole, sibling, read)]
    return found


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {one.asname or one.name.partition(".")[0] for one in statement.names}
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        names = (one for one in ast.walk(statement) if isinstance(one, ast.Name))
        return {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return set()
