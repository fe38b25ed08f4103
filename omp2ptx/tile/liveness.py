"""Which of a nest's own variables carry a value from one iteration of a loop to another, or out."""

from __future__ import annotations

from dataclasses import dataclass

from omp2ptx.frontend import tree
from omp2ptx.frontend.traversal import children, escaping_variables, walk, written_variables

Live = frozenset[tree.Variable]


@dataclass(frozen=True)
class _Exits:
    """What is live where each kind of jump lands."""

    on_break: Live = frozenset()
    on_continue: Live = frozenset()


class Liveness:
    def __init__(self, nest: tree.Loop, private: list[tree.Variable]) -> None:
        self._nest, self._private = nest, frozenset(private)
        self._escaping = escaping_variables(nest)
        self._live: dict[tree.Loop, Live] = {}  # at the start of its body, or after it
        self._after: dict[tree.Loop, Live] = {}
        self.on_entry = self._before(nest, frozenset(), _Exits()) - self._private

    def carried(self, loop: tree.Loop) -> dict[tree.Variable, tree.Node]:
        """The variables from outside the body that it changes and that are used in a later
        iteration or after the loop, each with a place where it may be changed."""
        own = {node.variable for node in walk(loop.body) if isinstance(node, tree.Declare)}
        changed = written_variables(loop.body)
        live = self._live.get(loop, frozenset(changed))
        found = {v: where for v, where in changed.items() if v in live and v not in own}
        if loop is self._nest:
            return {v: where for v, where in found.items() if v not in self._private}
        declared = {node.variable for node in walk(self._nest) if isinstance(node, tree.Declare)}
        reachable = self._escaping & (declared | self._private) - own
        return dict.fromkeys(sorted(reachable, key=lambda variable: variable.name), loop) | found

    def is_used_after(self, loop: tree.Loop, counter: tree.Variable) -> bool:
        return counter in self._after.get(loop, {counter})

    def _before(self, node: tree.Node | None, after: Live, exits: _Exits) -> Live:
        match node:
            case None:
                return after
            case tree.Name():
                return after | {node.variable}
            case tree.Assign(target=tree.Name(variable=variable)):
                return self._before(node.value, after - {variable}, exits)
            case tree.Declare():
                return self._before(node.initializer, after - {node.variable}, exits)
            case tree.If() | tree.Conditional():
                either = self._before(node.then, after, exits) | self._before(
                    node.otherwise, after, exits
                )
                return self._before(node.condition, either, exits)
            case tree.Logical():
                return self._before(
                    node.left, after | self._before(node.right, after, exits), exits
                )
            case tree.Break():
                return exits.on_break
            case tree.Continue():
                return exits.on_continue
            case tree.Loop():
                return self._loop(node, after, exits)
            case tree.Switch():  # any part of it may run, or none
                used = {inner.variable for inner in walk(node) if isinstance(inner, tree.Name)}
                return after | used | exits.on_continue
        for child in reversed(children(node)):
            after = self._before(child, after, exits)
        return after

    def _loop(self, loop: tree.Loop, after: Live, exits: _Exits) -> Live:
        body: Live = frozenset()
        while True:
            test = self._before(loop.condition, after | body, exits)
            step = self._before(loop.step, test, exits)
            grown = body | self._before(loop.body, step, _Exits(after, step))
            if grown == body:
                break
            body = grown
        self._live[loop], self._after[loop] = body | after, after
        live = test if loop.test_first else body
        for statement in reversed(loop.init):
            live = self._before(statement, live, exits)
        return live
