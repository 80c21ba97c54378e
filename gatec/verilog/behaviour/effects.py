"""What statements can change, judged by names alone. Cell models hold much that serves only to check timing."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from gatec.verilog.parse.syntax import (
    Assignment,
    Block,
    Call,
    Case,
    Concatenation,
    Declaration,
    If,
    Instantiation,
    Loop,
    Name,
    Node,
    Number,
    Process,
    Repeat,
    Replication,
    Unrunnable,
    Words,
    targets,
    walk,
)

_CLOCKS = frozenset({"$time", "$stime", "$realtime"})


def assigned_names(root: object) -> Iterator[Name]:
    for node in walk(root):
        if isinstance(node, Assignment):
            yield from targets(node.target)


def is_all_x(value: Node) -> bool:
    """Models assign `x` after a timing violation or an input that is `x`, which never happen here."""
    if isinstance(value, Replication):
        return is_all_x(value.value)
    if isinstance(value, Concatenation):
        return all(map(is_all_x, value.parts))
    return isinstance(value, Number) and value.x == (1 << value.width) - 1


def has_effect(root: object, ignored: Collection[str], with_x: bool = True) -> bool:
    """Whether it may assign anything but the `ignored` names."""
    for node in walk(root):
        if isinstance(node, Words) or (isinstance(node, Call) and node.is_task and _may_assign(node)):
            return True
        if (
            isinstance(node, Unrunnable)
            and node.keyword in ("release", "disable")
            and _reaches_out(node, root, ignored)
        ):
            return True
        is_assignment = isinstance(node, Assignment) and (with_x or not is_all_x(node.value))
        if is_assignment and any(name.identifier not in ignored for name in assigned_names(node)):
            return True
    return False


def _reaches_out(statement: Unrunnable, root: object, ignored: Collection[str]) -> bool:
    """Whether a `release` or a `disable` names something that matters, outside `root`."""
    inside = {node.name for node in walk(root) if isinstance(node, Block)}
    return any(isinstance(name, Name) and name.identifier not in {*inside, *ignored} for name in walk(statement))


def _may_assign(task: Call) -> bool:
    return task.name[0] != "$" or task.name.startswith("$readmem")


def changing_names(items: list[Node]) -> set[str]:
    """The names that something other than an initial block may assign."""
    later = [item for item in items if not (isinstance(item, Process) and item.is_initial)]
    handed = [
        node for node in walk(later) if isinstance(node, Instantiation) or (isinstance(node, Call) and node.is_task)
    ]
    handed = [node for node in handed if not _reports(node)]
    return {name.identifier for name in (*assigned_names(later), *walk(handed)) if isinstance(name, Name)}


def time_stamps(items: list[Node]) -> set[str]:
    """Events, real variables, and the names that follow from them or from the time. Ports are never among them."""
    nodes = list(walk(items))
    declarations = [node for node in nodes if isinstance(node, Declaration)]
    ports = {name for item in items if isinstance(item, Declaration) and _is_port(item) for name in item.names}
    found = {
        name for node in declarations if node.kinds[:1] in (("real",), ("realtime",), ("event",)) for name in node.names
    }
    found |= {node.name for node in nodes if isinstance(node, Call) and node.name in _CLOCKS}
    while found and (more := {name for node in nodes for name in _following(node, found)} - found - ports):
        found |= more
    return found


def only_for_reports(items: list[Node], read_elsewhere: set[str]) -> set[str]:
    """The variables that blocks which report keep for themselves, such as counts of messages."""
    blocks = [node for node in walk(items) if isinstance(node, Process) and any(map(_reports, walk(node)))]
    writes = {id(block): {name.identifier for name in assigned_names(block)} for block in blocks}
    declarations = [node for node in walk(items) if isinstance(node, Declaration)]
    kept = read_elsewhere | {name for each in declarations if _is_port(each) or each.dimensions for name in each.names}
    inside = {id(node) for block in blocks for node in walk(block)}
    elsewhere = [node for node in walk(items) if id(node) not in inside]
    written = {id(name) for node in elsewhere if isinstance(node, Assignment) for name in targets(node.target)}
    kept |= {node.identifier for node in elsewhere if isinstance(node, Name) and id(node) not in written}
    while True:
        own = set().union(*writes.values()) - kept
        needed = [block for block in blocks if id(block) in writes and has_effect(block, own)]
        if not needed:
            return own
        for block in needed:
            del writes[id(block)]
            kept |= {node.identifier for node in walk(block) if isinstance(node, Name)}


def _reports(node: Node) -> bool:
    return isinstance(node, Call) and node.is_task and not _may_assign(node)


def mentions(root: object, names: Collection[str]) -> bool:
    named = (node for node in walk(root) if isinstance(node, Name | Call))
    return any((node.identifier if isinstance(node, Name) else node.name) in names for node in named)


def is_alarm(body: Node) -> bool:
    """Whether a branch is for a timing violation, as it reports one or assigns `x`."""
    return any(_reports(node) or (isinstance(node, Assignment) and is_all_x(node.value)) for node in walk(body))


def _is_port(declaration: Declaration) -> bool:
    return not {"input", "output", "inout"}.isdisjoint(declaration.kinds)


def _following(node: Node, stamps: set[str]) -> list[str]:
    """The names that `node` makes depend on `stamps`."""
    decided: list[object] = []
    if isinstance(node, Declaration):
        return node.names if mentions(node.value, stamps) else []
    if isinstance(node, If):
        for number, (condition, body) in enumerate(node.arms):
            if mentions(condition, stamps):
                decided.append(body if is_alarm(body) else (node.arms[number:], node.otherwise))
    elif isinstance(node, Assignment | Case | Loop | Repeat):
        tested = (getattr(node, field, None) for field in ("value", "subject", "condition", "times"))
        decided = [node] if mentions(list(tested), stamps) else []
    writes = (each for each in walk(decided) if isinstance(each, Assignment) and not is_all_x(each.value))
    return [name.identifier for write in writes for name in targets(write.target)]
