"""The version and the form of each kind of stored thing, read from the files themselves."""

import json
import re
import zlib

_STRUCTURES = """
import ctypes, importlib, pkgutil, gatec_runtime
for module in pkgutil.walk_packages(gatec_runtime.__path__, "gatec_runtime."):
    importlib.import_module(module.name)
for each in ctypes.Structure.__subclasses__():
    if "c_struct" in vars(each) or each.__module__.startswith("gatec_runtime"):
        print(*(f"{name}@{getattr(each, name).offset}" for name, _ in each._fields_))
"""


def _classes(file):
    data, found = zlib.decompress(file.read_bytes()), set()
    header = data[8 : 8 + int.from_bytes(data[:8], "little")]
    json.loads(header, object_hook=lambda item: found.add((item["@"], *sorted(item))))
    return found


def bundle(gatec):
    manifest = json.loads((gatec.folder / "bundle" / "manifest.json").read_text())
    tables = {file.relative_to(gatec.folder): _classes(file) for file in gatec.folder.rglob("*.tables")}
    return manifest["format"], (sorted(manifest), tables, sorted(gatec.python("-c", _STRUCTURES).splitlines()))


def checkpoint(gatec):
    """The same run gives the same bytes, apart from the header's values and the digest."""
    signature, header, body = max((gatec.folder / "saved").glob("*.ckpt")).read_bytes().split(b"\n", 2)
    return int(signature.split()[-1]), (sorted(json.loads(header)), body[:-32])


def model_header(gatec):
    code = re.sub(r"/\*.*?\*/", "", gatec.header.read_text(), flags=re.DOTALL)
    return int(re.search(r"GATEC_MODEL_VERSION (\d+)", code)[1]), code.split()
