"""Formats that gatec does not read, so that a refusal can say what a file is and what to do with it."""

from __future__ import annotations

import re

from gatec_runtime.errors import InputError
from gatec_runtime.support.files import FileName

_UNPACK = "decompress it, or compress it with gzip"
_AS_CSV = "save it as CSV"
_DUMP_AGAIN = "have the simulator write VCD or FST"

# A name, the suffixes, a pattern for the first bytes, and the remedy.
_FORMATS: list[tuple[str, str, bytes | None, str]] = [
    ("an FSDB waveform", ".fsdb", None, "convert it with fsdb2vcd"),
    ("a VPD waveform", ".vpd", None, "convert it with vpd2vcd"),
    ("a WLF waveform", ".wlf", None, "convert it with wlf2vcd"),
    ("an SHM waveform", ".shm .trn .dsn", None, "convert it with simvisdbutil"),
    ("a WDB waveform", ".wdb", None, _DUMP_AGAIN),
    ("a GHW waveform", ".ghw", rb"GHDLwave\n", _DUMP_AGAIN),
    ("an LXT waveform", ".lxt", rb"\x01\x38\x00", _DUMP_AGAIN),
    ("an LXT2 waveform", ".lxt2 .lx2", rb"\x13\x80\x00", "convert it with lxt2vcd"),
    ("a VZT waveform", ".vzt", rb"VZ\x00", "convert it with vzt2vcd"),
    ("a SAIF file", ".saif", None, "it counts toggles and holds no values"),
    ("a STIL pattern file", ".stil", None, "simulate it to a VCD"),
    ("a WGL pattern file", ".wgl", None, "simulate it to a VCD"),
    ("an Excel workbook", ".xlsx .xlsm .xls", rb"\xd0\xcf\x11\xe0|PK\x03\x04.*xl/work", _AS_CSV),
    ("an OpenDocument spreadsheet", ".ods", rb"PK\x03\x04.*opendocument\.spreadsheet", _AS_CSV),
    ("a Parquet table", ".parquet", rb"PAR1\x15", _AS_CSV),
    ("an HDF5 file", ".h5 .hdf5", rb"\x89HDF", "write its arrays with numpy.savez"),
    ("a MATLAB file", ".mat", rb"MATLAB \d\.\d MAT", "write its arrays with numpy.savez"),
    ("a JSON file", ".json", None, _AS_CSV),
    ("compressed with bzip2", ".bz2", rb"BZh\d1AY&SY", _UNPACK),
    ("compressed with xz", ".xz", rb"\xfd7zXZ\x00", _UNPACK),
    ("compressed with Zstandard", ".zst", rb"\x28\xb5\x2f\xfd", _UNPACK),
    ("compressed with LZ4", ".lz4", rb"\x04\x22\x4d\x18", _UNPACK),
    ("a 7-Zip archive", ".7z", rb"7z\xbc\xaf", "unpack it"),
    ("a tar archive", ".tar .tgz", rb".{257}ustar[ \x00]{1,2}[\x000]", "unpack it"),
    ("a zip archive", ".zip", rb"PK\x03\x04", "unpack it"),
]


def refuse_foreign(path: FileName, start: bytes, suffix: str | None = None) -> None:
    """Refuse a file whose first bytes, or else whose suffix, are those of a format that gatec does not read."""
    found = [entry for entry in _FORMATS if entry[2] and re.match(entry[2], start[:4096], re.DOTALL)]
    found += [entry for entry in _FORMATS if suffix in entry[1].split()]
    if found:
        name, _, _, remedy = found[0]
        raise InputError(f"{path} is {name}, which gatec does not read; {remedy}")
