"""Text for wires with drivers of several strengths. Each driver has a level of its own, so no two ever fight."""

MODULES = """\
module pass (input a, output y); assign y = a; endmodule
module choose (input s, a, b, output y); assign y = s ? a : b; endmodule
module keeper (inout k); wire held; buf (held, k); buf (weak0, weak1) (k, held); endmodule
module inverting_keeper (inout k); wire held; not (held, k); not (weak0, weak1) (k, held); endmodule
module strong_pad (inout p, input a, e); bufif1 (p, a, e); endmodule
module pull_pad (inout p, input a, e); assign (pull0, pull1) p = e ? a : 1'bz; endmodule
module supply_pad (output p, input a, e); bufif0 (supply0, supply1) (p, a, e); endmodule

"""
_AT_ANY_LEVEL = (
    "bufif1 ({level}0, {level}1) ({y}, {a}, {e});",
    "notif0 ({level}1, {level}0) ({y}, {a}, {e});",
    "assign ({level}0, {level}1) {y} = {e} ? {a} : 1'bz;",
    "assign ({level}0, highz1) {y} = {a} | {e};",
    "and (highz0, {level}1) ({y}, {a}, {e});",
    "{level}_pad {t}_pad ({y}, {a}, {e});",
)
_AT_ONE_LEVEL = {
    "supply": (),
    "strong": (
        "buf ({t}, {a}); nmos ({y}, {t}, {e});",
        "bufif1 ({t}, {a}, {e}); pass {t}_pass ({t}, {y});",
        "bufif1 ({t}, {a}, {e}); choose {t}_choice ({a} | {e}, {t}, 1'bz, {y});",
    ),
    "pull": ("buf ({t}, {a}); rnmos ({y}, {t}, {e});", "pullup ({t}); pmos ({y}, {t}, {e});"),
}
_ALWAYS_ON = ("buf (weak0, weak1) ({y}, {a});", "pullup (weak1) ({y});", "pulldown ({t}); rnmos ({y}, {t}, 1'b1);")
_KEEPERS = ("keeper {y}_keeper ({y});", "inverting_keeper {y}_keeper ({y});", "assign (weak0, weak1) {y} = {y};")


def drivers(chooser):
    """The forms of one wire's drivers, of `y` from `a` and `e` with the spare wire `t`. One is always on."""
    levels = chooser.sample(list(_AT_ONE_LEVEL), chooser.randint(1, 3))
    forms = [chooser.choice(_AT_ANY_LEVEL + _AT_ONE_LEVEL[level]).replace("{level}", level) for level in levels]
    return chooser.sample([*forms, chooser.choice(_ALWAYS_ON)], len(forms) + 1)


def kept(chooser, wire, data, enable):
    """A wire that holds its value while `enable` is 0. In Icarus it is cleared until the bench is awake."""
    driver = chooser.choice(["bufif1 ({y}, {a}, {e});", "strong_pad {y}_pad ({y}, {a}, {e});"])
    return " ".join([driver, chooser.choice(_KEEPERS), "`CLEAR_AT_FIRST({y})"]).format(y=wire, a=data, e=enable)
