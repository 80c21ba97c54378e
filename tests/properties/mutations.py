"""Ways to damage a file: as a disk or a transfer does, and as a slip of the hand does."""

import io
import re
import zipfile

_TOKEN = re.compile(rb"[\w$`']+|\s+|.", re.DOTALL)
_NUMBERS = b"0 1 2 -1 63 64 65 1000 4294967296 99999999999999999999999 1.5 1e9 'x 0'b0 3'sd7 65'hz".split()


def mutated(data, chooser):
    for _ in range(chooser.choice([1, 1, 1, 2, 3])):
        data = chooser.choice(_MUTATIONS)(data, chooser) if data else data
    return data


def mutated_archive(data, chooser):
    """A sound zip file with one damaged member, which gets past the checksums."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(result, "w") as new:
        victim = chooser.choice(old.namelist())
        for name in old.namelist():
            new.writestr(name, mutated(old.read(name), chooser) if name == victim else old.read(name))
    return result.getvalue()


def _truncate(data, chooser):
    return data[: chooser.randrange(len(data))]


def _change_byte(data, chooser):
    place = chooser.randrange(len(data))
    value = chooser.choice([chooser.randrange(256), data[place] ^ 1 << chooser.randrange(8)])
    return data[:place] + bytes([value]) + data[place + 1 :]


def _edit_lines(data, chooser):
    return b"\n".join(_edited(data.split(b"\n"), chooser))


def _edit_tokens(data, chooser):
    return b"".join(_edited(_TOKEN.findall(data), chooser))


def _edited(items, chooser):
    place, other = chooser.randrange(len(items)), chooser.choice(items)
    items[place : place + 1] = chooser.choice([[], [other], [items[place]] * 2, [other, items[place]]])
    return items


def _replace(data, chooser, pattern, choices=None):
    found = list(re.finditer(pattern, data))
    if not found:
        return data
    victim = chooser.choice(found)
    return data[: victim.start()] + chooser.choice(choices or [each[0] for each in found]) + data[victim.end() :]


def _change_number(data, chooser):
    return _replace(data, chooser, rb"\b\d+", _NUMBERS)


def _change_name(data, chooser):
    return _replace(data, chooser, rb"[A-Za-z_$][\w$]*")


_MUTATIONS = (_truncate, _change_byte, _edit_lines, _edit_tokens, *[_change_number, _change_name] * 2)
