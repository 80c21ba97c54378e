"""The rules that gatec adds to Pyverilog's grammar, or puts in the place of ones that are too narrow for real netlists.

Each action takes the position of the rule's first symbol, and then the values of its symbols.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from gatec.verilog.parse.operands import integer
from gatec.verilog.parse.syntax import (
    Assignment,
    Block,
    Call,
    Case,
    Connection,
    Declaration,
    Defparam,
    Expression,
    If,
    Instantiation,
    Loop,
    ModuleSyntax,
    Name,
    Node,
    Override,
    Process,
    Range,
    Repeat,
    Routine,
    Select,
    Timed,
    Unrunnable,
)
from gatec.verilog.source.diagnostics import Problem, Unsupported

Action = Callable[..., Any]


def chained_if(at: int, condition: Expression, then: Node, otherwise: Node | None) -> If:
    if isinstance(otherwise, If):
        otherwise.arms.insert(0, (condition, then))
        otherwise.position = at
        return otherwise
    return If(at, [(condition, then)], otherwise)


def _same(at: int, value: Any) -> Any:
    return value


def _nothing(at: int, *_: object) -> None:
    return None


def _empty_list(at: int, *_: object) -> list[Any]:
    return []


def _listed(at: int, value: Any) -> list[Any]:
    return [value]


def _second(at: int, _: object, value: Any, *rest: object) -> Any:
    return value


def _append(at: int, values: list[Any], *rest: Any) -> list[Any]:
    values.append(rest[-1])
    return values


def _extend(at: int, values: list[Any], more: list[Any]) -> list[Any]:
    values += more
    return values


def _list_of(name: str, item: str, separator: str = "COMMA") -> dict[str, Action]:
    return {f"{name} : {item}": _listed, f"{name} : {name} {separator} {item}": _append}


def _select(name: Name, select: Select) -> Name:
    return Name(name.position, name.identifier, (*name.selects, select), name.within)


def _connections(at: int, _: str, connections: list[Connection], __: str) -> list[Connection]:
    """`()` holds no connection, where `(,)` holds two empty ones."""
    return [] if connections == [Connection(at, None, None)] else connections


def _call(at: int, name: Name | str, connections: list[Connection]) -> Call:
    if isinstance(name, Name) and (name.within or name.selects):
        raise Unsupported(at, f"the hierarchical call of '{name.identifier}' is not supported; declare it here")
    if any(connection.name for connection in connections):
        raise Problem(at, "syntax error: arguments cannot be given by name")
    return Call(at, name if isinstance(name, str) else name.identifier, [item.value for item in connections])


def _declare(at: int, kinds: list[str], bounds: Range | None, declarators: list[Declaration], _: str) -> list[Node]:
    return [replace(declarator, kinds=tuple(kinds), range=bounds) for declarator in declarators]


def _spread(entries: list[Connection | Declaration]) -> list[Connection | Declaration]:
    """In a header, a bare name after a declaration is one more of the same kind."""
    spread: list[Connection | Declaration] = []
    for entry in entries:
        last = spread[-1] if spread else None
        if isinstance(last, Declaration) and isinstance(entry, Connection):
            name = entry.value
            if entry.name or not isinstance(name, Name) or name.selects or name.within:
                raise Problem(entry.position or last.position, "syntax error: expected the declaration of a port")
            entry = replace(last, position=name.position, names=[name.identifier], value=None)
        elif isinstance(last, Declaration) and isinstance(entry, Declaration) and not entry.kinds:
            entry = replace(entry, kinds=last.kinds, range=last.range)
        spread.append(entry)
    return spread


def _header_list(at: int, _: str, entries: list[Any], __: str) -> list[Connection | Declaration]:
    return [] if entries == [Connection(at, None, None)] else _spread(entries)


def _declarations(at: int, entries: list[Connection | Declaration], *kinds: str) -> list[Node]:
    declared = [entry for entry in entries if isinstance(entry, Declaration)]
    if len(declared) < len(entries):
        raise Problem(at, "syntax error: expected only declarations in these parentheses")
    return [replace(entry, kinds=entry.kinds or kinds) for entry in declared]


def _module(at: int, _: str, name: str, parameters: list[Node], entries: list[Any], __: str) -> ModuleSyntax:
    ports = [
        Connection(entry.position, None, Name(entry.position, entry.names[0]))
        if isinstance(entry, Declaration)
        else entry
        for entry in entries
    ]
    return ModuleSyntax(at, name, ports, parameters + [entry for entry in entries if isinstance(entry, Declaration)])


def _function(at: int, _: str, kinds: list[str], bounds: Range | None, name: str, body: list[Node], __: str) -> Routine:
    return Routine(at, name, Declaration(at, tuple(kinds), bounds, [name]), body)


def _instances(at: int, kind: str, parameters: list[Connection], instances: list[Instantiation], _: str) -> list[Node]:
    instances[0].position = at
    return [replace(instance, type=kind, parameters=parameters) for instance in instances]


def _primitives(at: int, kind: str, instances: list[Instantiation], _: str) -> list[Node]:
    instances[0].position = at
    return [replace(instance, type=kind, is_primitive=True) for instance in instances]


def _with_strength(action: Action) -> Action:
    """For the rule that is as that of `action`, but for a strength after its first symbol."""
    return lambda at, first, strength, *rest: [replace(node, strength=strength) for node in action(at, first, *rest)]


def _defparams(at: int, _: str, assignments: list[Assignment], __: str) -> list[Node]:
    found: list[Node] = []
    for item in assignments:
        if not isinstance(item.target, Name) or item.target.selects:
            raise Problem(item.position, "syntax error: defparam needs the path of a parameter")
        found.append(Defparam(item.position, item.target, item.value))
    return found


def _deassign(at: int, _: str, target: Expression, __: str) -> Override:
    return Override(at, target, integer(0, at), ends=True)


def _unrunnable(at: int, keyword: str, *parts: object) -> Unrunnable:
    return Unrunnable(at, keyword, [part for part in parts if isinstance(part, Node)])


def _generate_loop(at: int, *parts: Any) -> Loop:
    _, _, start, condition, step, _, body = parts
    return Loop(at, start, condition, step, body)


def _one_item(at: int, items: list[Node]) -> Node:
    return items[0] if len(items) == 1 else Block(at, None, items)


_EXPRESSIONS: dict[str, Action] = {
    "expression : LITERAL": _same,
    "expression : reference": _same,
    "expression : call": _same,
    "concat : LIST": _same,
    **_list_of("concatlist", "expression"),
    "reference : ID": Name,
    "reference : reference DOT ID": lambda at, within, _, name: Name(at, name, (), within),
    "reference : reference LBRACKET select RBRACKET": lambda at, name, _, select, __: _select(name, select),
    "select : expression": Select,
    "select : expression COLON expression": Select,
    "select : expression PLUSCOLON expression": Select,
    "select : expression MINUSCOLON expression": Select,
    "call : reference connections": _call,
    "call : SYSTEM connections": _call,
    "call : SYSTEM": lambda at, name: Call(at, name, []),
    "connections : LPAREN connection_list RPAREN": _connections,
    **_list_of("connection_list", "connection"),
    "connection : optional_expression": lambda at, value: Connection(at, None, value),
    "connection : DOT ID LPAREN optional_expression RPAREN": lambda at, *parts: Connection(at, parts[1], parts[3]),
    "optional_expression :": _nothing,
    "optional_expression : expression": _same,
    "optional_expression : expression COLON expression COLON expression": lambda at, *parts: parts[2],
}

_DECLARATIONS: dict[str, Action] = {
    "declaration : kinds optional_range declarators SEMICOLON": _declare,
    "declaration : kinds STRENGTH optional_kinds optional_range declarators SEMICOLON": _with_strength(
        lambda at, kinds, more, *rest: _declare(at, kinds + more, *rest)
    ),
    **_list_of("kinds", "KIND", ""),
    "optional_kinds :": _empty_list,
    "optional_kinds : kinds": _same,
    "range : LBRACKET expression COLON expression RBRACKET": lambda at, *parts: (parts[1], parts[3]),
    "optional_range :": _nothing,
    "optional_range : range": _same,
    **_list_of("ranges", "range", ""),
    **_list_of("declarators", "declarator"),
    "declarator : ID": lambda at, name: Declaration(at, (), None, [name]),
    "declarator : ID ranges": lambda at, name, ranges: Declaration(at, (), None, [name], tuple(ranges)),
    "declarator : initialised": _same,
    "initialised : ID EQUALS expression": lambda at, name, _, value: Declaration(at, (), None, [name], (), value),
    "header : MODULE ID header_parameters header_list SEMICOLON": _module,
    "header_parameters :": _empty_list,
    "header_parameters : DELAY entries": lambda at, _, entries: _declarations(at, entries, "parameter"),
    "header_list :": _empty_list,
    "header_list : entries": _same,
    "entries : LPAREN entry_list RPAREN": _header_list,
    **_list_of("entry_list", "entry"),
    "entry : connection": _same,
    "entry : initialised": _same,
    "entry : kinds optional_range declarator": lambda at, kinds, bounds, one: _declare(at, kinds, bounds, [one], "")[0],
    "routine : FUNCTION optional_kinds optional_range ID routine_body ENDFUNCTION": _function,
    "routine : TASK ID routine_body ENDTASK": lambda at, _, name, body, __: Routine(at, name, None, body),
    "routine_body : header_list SEMICOLON statements": lambda at, ports, _, body: _declarations(at, ports) + body,
}

_STATEMENTS: dict[str, Action] = {
    **{f"basic_statement : {kind}_statement": _same for kind in ("if", "case", "casex", "casez", "for", "while")},
    "basic_statement : SEMICOLON": lambda at, _: Block(at, None, []),
    "basic_statement : BEGIN label statements END": lambda at, _, name, body, __: Block(at, name, body),
    "basic_statement : blocking_substitution": _same,
    "basic_statement : target LE expression SEMICOLON": lambda at, *parts: Assignment(at, parts[0], parts[2], False),
    "basic_statement : call SEMICOLON": lambda at, call, _: replace(call, is_task=True),
    "basic_statement : reference SEMICOLON": lambda at, name, _: replace(_call(at, name, []), is_task=True),
    "basic_statement : REPEAT LPAREN cond RPAREN basic_statement": lambda at, *parts: Repeat(at, parts[2], parts[4]),
    "basic_statement : AT events basic_statement": lambda at, _, events, body: Timed(at, events, body),
    "basic_statement : ASSIGN assignment SEMICOLON": lambda at, _, it, __: Override(at, it.target, it.value),
    "basic_statement : DEASSIGN target SEMICOLON": _deassign,
    "basic_statement : TRIGGER reference SEMICOLON": lambda at, _, name, __: Assignment(at, name, integer(1, at)),
    "basic_statement : FORCE assignment SEMICOLON": _unrunnable,
    "basic_statement : RELEASE target SEMICOLON": _unrunnable,
    "basic_statement : DISABLE reference SEMICOLON": _unrunnable,
    "basic_statement : FOREVER basic_statement": _unrunnable,
    "basic_statement : WAIT LPAREN cond RPAREN basic_statement": _unrunnable,
    "basic_statement : FORK label statements JOIN": lambda at, word, name, body, _: _unrunnable(at, word, *body),
    "label :": _nothing,
    "label : COLON ID": _second,
    "statements :": _empty_list,
    "statements : statements basic_statement": _append,
    "statements : statements declaration": _extend,
    "target : reference": _same,
    "target : concat": _same,
    "assignment : target EQUALS expression": lambda at, target, _, value: Assignment(at, target, value),
    "blocking_substitution : assignment SEMICOLON": lambda at, assignment, _: assignment,
    "forpost : assignment": _same,
    **_list_of("casecontent_statements", "case_arm", ""),
    "case_arm : case_labels basic_statement": lambda at, labels, body: (labels, body),
    "case_labels : concatlist COLON": lambda at, labels, _: labels,
    "case_labels : DEFAULT COLON": _empty_list,
    "case_labels : DEFAULT": _empty_list,
    "events : TIMES": _empty_list,
    "events : LPAREN TIMES RPAREN": _empty_list,
    "events : ID": lambda at, name: [("", Name(at, name))],
    "events : LPAREN event_list RPAREN": _second,
    **_list_of("event_list", "event"),
    "event_list : event_list SENS_OR event": _append,
    "event : expression": lambda at, value: ("", value),
    "event : EDGE expression": lambda at, edge, value: (edge, value),
}

_ITEMS: dict[str, Action] = {
    "start : header": _same,
    "start : items": _same,
    "items :": _empty_list,
    "items : items item": _extend,
    "item : SEMICOLON": _empty_list,
    "item : declaration": _same,
    "item : routine": _listed,
    "item : generate": _listed,
    "item : SYSTEM connections SEMICOLON": lambda at, name, given, _: [replace(_call(at, name, given), is_task=True)],
    "item : ASSIGN assignments SEMICOLON": _second,
    "item : DEFPARAM assignments SEMICOLON": _defparams,
    "item : ALWAYS basic_statement": lambda at, _, body: [Process(at, False, body)],
    "item : INITIAL basic_statement": lambda at, _, body: [Process(at, True, body)],
    "item : ID parameters instances SEMICOLON": _instances,
    "item : GATE instances SEMICOLON": _primitives,
    "item : SENS_OR instances SEMICOLON": _primitives,
    "item : ASSIGN STRENGTH assignments SEMICOLON": _with_strength(_second),
    "item : ID STRENGTH parameters instances SEMICOLON": _with_strength(_instances),
    "item : GATE STRENGTH instances SEMICOLON": _with_strength(_primitives),
    "item : SENS_OR STRENGTH instances SEMICOLON": _with_strength(_primitives),
    **_list_of("assignments", "assignment"),
    "parameters :": _empty_list,
    "parameters : DELAY connections": _second,
    "parameters : DELAY LITERAL": lambda at, _, value: [Connection(at, None, value)],
    "parameters : DELAY ID": lambda at, _, name: [Connection(at, None, Name(at, name))],
    **_list_of("instances", "instance"),
    "instance : connections": lambda at, connections: Instantiation(at, "", None, connections),
    "instance : ID optional_range connections": lambda at, name, bounds, wires: Instantiation(
        at, "", name, wires, bounds
    ),
    "generate : BEGIN label items END": lambda at, _, name, body, __: Block(at, name, body),
    "generate : IF LPAREN cond RPAREN generated": lambda at, *parts: chained_if(at, parts[2], parts[4], None),
    "generate : IF LPAREN cond RPAREN generated ELSE generated": lambda at, *parts: chained_if(at, *parts[2::2]),
    "generate : FOR LPAREN forpre forcond forpost RPAREN generated": _generate_loop,
    "generate : CASE LPAREN cond RPAREN generate_arms ENDCASE": lambda at, *parts: Case(at, "case", parts[2], parts[4]),
    **_list_of("generate_arms", "generate_arm", ""),
    "generate_arm : case_labels generated": lambda at, labels, body: (labels, body),
    "generated : item": _one_item,
}

PRODUCTIONS = {**_ITEMS, **_DECLARATIONS, **_STATEMENTS, **_EXPRESSIONS}
