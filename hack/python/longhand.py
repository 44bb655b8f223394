"""Reports Python statements that do more than one thing, which ruff has no rule for. Its arguments are files."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path


def _is_swap(targets: ast.Tuple, values: ast.Tuple) -> bool:
    written = [ast.unparse(target) for target in targets.elts]
    read = [ast.unparse(value) for value in values.elts]
    return written == read[::-1]


def _assigns_several(statement: ast.Assign) -> bool:
    """Unpacking one value, as in `a, b = f()`, is one assignment."""
    if len(statement.targets) > 1:
        return True
    target = statement.targets[0]
    if isinstance(target, ast.Tuple) and isinstance(statement.value, ast.Tuple):
        return not _is_swap(target, statement.value)
    return False


def _tested(condition: ast.expr) -> Iterator[ast.expr]:
    """Yields a condition and the parts of it that it tests: those under `and`, `or`, `not` and comparisons."""
    yield condition
    match condition:
        case ast.BoolOp(values=parts):
            for part in parts:
                yield from _tested(part)
        case ast.UnaryOp(op=ast.Not(), operand=part):
            yield from _tested(part)
        case ast.Compare(left=part) | ast.Call(func=ast.Name(id="isinstance"), args=[part, _]):
            yield part


def problems(source: str) -> Iterator[tuple[int, str]]:
    """Yields each problem with its line."""
    tested: set[ast.expr] = set()
    # A statement is visited before the expressions in it.
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.If | ast.While):
            tested.update(_tested(node.test))
        elif isinstance(node, ast.NamedExpr) and node not in tested:
            yield node.lineno, "a walrus may only name what an `if` or a `while` tests"
        elif isinstance(node, ast.Assign) and _assigns_several(node):
            yield node.lineno, "assign one thing in each statement"


def main() -> None:
    reports = []
    for path in sys.argv[1:]:
        for line, problem in sorted(problems(Path(path).read_text(encoding="utf-8"))):
            reports.append(f"{path}:{line}: {problem}")
    if reports:
        sys.exit("\n".join(reports))


if __name__ == "__main__":
    main()
