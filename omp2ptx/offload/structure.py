"""Checks that control enters and leaves each construct in the one way that OpenMP allows."""

from __future__ import annotations

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import tree
from omp2ptx.frontend.traversal import children, only_statement

_LOOP_LEAVES = (
    "distribute",
    "for",
    "simd",
    "loop",
    "taskloop",
    "tile",
    "reverse",
    "interchange",
    "pragma tile",
)


def check(root: tree.Stmt) -> None:
    labels: dict[tree.Target, tree.Construct | None] = {}
    gotos: list[tuple[tree.Goto, tree.Construct | None]] = []

    def visit(
        node: tree.Node,
        owner: tree.Construct | None,
        can_break: bool,
        can_continue: bool,
        in_switch: bool,
    ) -> None:
        what = f"a '{' '.join(owner.leaves)}' construct" if owner else ""
        match node:
            case tree.Construct() if node.body and node.leaves != ("unroll",):
                body = only_statement(node.body)
                shared = node.leaves[-1] in _LOOP_LEAVES and isinstance(body, tree.Loop)
                visit(
                    body.body if shared and isinstance(body, tree.Loop) else node.body,
                    node,
                    False,
                    shared,
                    False,
                )
                return
            case tree.Loop():
                can_break = can_continue = True
            case tree.Switch():
                can_break = in_switch = True
            case tree.Label():
                labels[node.target] = owner
            case tree.Goto():
                gotos.append((node, owner))
            case tree.Return() if owner:
                raise CompileError(f"'return' cannot leave {what}", node.at)
            case tree.Break() | tree.Continue() if not (
                can_break if isinstance(node, tree.Break) else can_continue
            ):
                word = type(node).__name__.lower()
                raise CompileError(
                    f"'{word}' cannot leave {what}" if owner else f"'{word}' is outside a loop",
                    node.at,
                )
            case tree.Case() if not in_switch:
                raise CompileError(
                    "this label's switch is outside the construct, or missing", node.at
                )
        for child in children(node):
            visit(child, owner, can_break, can_continue, in_switch)

    visit(root, None, False, False, False)
    for goto, owner in gotos:
        if goto.target not in labels or labels[goto.target] is not owner:
            raise CompileError(
                f"the label '{goto.target.name}' is not in the same function and construct", goto.at
            )
