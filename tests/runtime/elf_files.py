"""Small ELF executables and Intel HEX files, made without a cross compiler."""

import struct


def elf(pieces, symbols=(), bits=32, zeros=0):
    """`pieces` maps load addresses to bytes, and the last is followed by `zeros`. A symbol is (name, address, size)."""
    word, wide = ("Q", True) if bits == 64 else ("I", False)
    header_size, segment_size, section_size = (64, 56, 64) if wide else (52, 32, 40)
    offset, segments, body = header_size + segment_size * len(pieces), b"", b""
    sections = [(0, 0, 0, 0, 0)]
    for address, data in pieces.items():
        fields = (offset + len(body), address, address, len(data), len(data) + zeros * (address == list(pieces)[-1]))
        segments += struct.pack("<II6Q", 1, 7, *fields, 1) if wide else struct.pack("<8I", 1, *fields, 7, 1)
        sections.append((1, 2, offset + len(body), len(data), 0))
        body += data
    names, table = b"\0", bytes(24 if wide else 16)
    for name, address, size in symbols:
        if wide:
            table += struct.pack("<IBBHQQ", len(names), 16, 0, 1, address, size)
        else:
            table += struct.pack("<IIIBBH", len(names), address, size, 16, 0, 1)
        names += name.encode() + b"\0"
    sections.append((2, 0, offset + len(body), len(table), len(sections) + 1))
    sections.append((3, 0, offset + len(body) + len(table), len(names), 0))
    body += table + names
    listing = b"".join(
        struct.pack(f"<II4{word}II2{word}", 0, kind, flags, 0, start, size, link, 0, 1, 0)
        for kind, flags, start, size, link in sections
    )
    header = b"\x7fELF" + bytes([1 + wide, 1, 1]) + bytes(9)
    header += struct.pack(f"<HHI3{word}I", 2, 243, 1, 0, header_size, offset + len(body), 0)
    header += struct.pack("<6H", header_size, segment_size, len(pieces), section_size, len(sections), 0)
    return header + segments + body + listing


def intel_hex(pieces):
    def record(kind, address, data):
        fields = bytes([len(data), address >> 8 & 255, address & 255, kind]) + data
        return f":{fields.hex().upper()}{-sum(fields) % 256:02X}\r\n"

    lines = []
    for address, data in pieces.items():
        for start in range(address, address + len(data), 16):
            lines += [record(4, 0, (start >> 16).to_bytes(2)), record(0, start, data[start - address :][:16])]
    return "".join([*lines, record(1, 0, b"")]).encode()
