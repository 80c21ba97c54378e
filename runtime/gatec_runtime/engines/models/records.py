"""The structs of native/gatec_model.h and native/models.c."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, Structure, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p

from gatec_runtime.bundle import plan
from gatec_runtime.engines.link import Calls

VERSION = 1
INPUT, OUTPUT, CLOCK = range(3)


class Port(Structure):
    c_struct = "gatec_model.h:gatec_port"
    _fields_ = (("name", c_char_p), ("role", c_int), ("width", c_uint32), ("follows", c_char_p))


class Value(Structure):
    c_struct = "gatec_model.h:gatec_value"
    _fields_ = (("width", c_uint32), ("words", c_void_p))


class Memory(Structure):
    c_struct = "gatec_model.h:gatec_memory"
    _fields_ = (
        ("path", c_char_p),
        ("width", c_uint32),
        ("writable", c_uint32),
        ("depth", c_uint64),
        ("words", c_void_p),
    )


class Instance(Structure):
    c_struct = "gatec_model.h:gatec_instance"
    _fields_ = (
        ("path", c_char_p),
        ("dataset", c_uint64),
        ("state", c_void_p),
        ("ports", POINTER(Value)),
        ("memories", POINTER(Memory)),
        ("memory_count", c_size_t),
    )


class Model(Structure):
    c_struct = "gatec_model.h:gatec_model"
    _fields_ = (
        ("version", c_uint32),
        ("ports", POINTER(Port)),
        ("state_size", c_size_t),
        ("evaluate", c_void_p),
        ("tick", c_void_p),
        ("fit", ctypes.CFUNCTYPE(c_char_p, POINTER(Instance), POINTER(c_size_t))),
    )


class Store(Structure):
    c_struct = "models.c:store"
    _fields_ = (("words", c_void_p), ("instance_step", c_int64), ("dataset_step", c_int64))


class Group(Structure):
    c_struct = "models.c:group"
    _fields_ = (
        ("model", POINTER(Model)),
        ("instance", Instance),
        ("paths", POINTER(c_char_p)),
        ("ports", POINTER(Value)),
        ("memories", POINTER(Memory)),
        ("stores", POINTER(Store)),
        *((name, c_int64) for name in ("port_count", "port_words", "state_step")),
        *((name, c_void_p) for name in ("states", "values", "given", "used")),
    )


class Call(Structure):
    c_struct = "models.c:call"
    _fields_ = (
        ("group", POINTER(Group)),
        *((name, c_int64) for name in ("ticks", "instance_count", "input_count", "output_count")),
        *((name, c_void_p) for name in ("instances", "input_bits", "output_bits")),
    )


class Host(Structure):
    c_struct = "models.c:host"
    _fields_ = (
        ("link", Calls),
        ("parts", c_void_p),
        ("first_call", c_int64),
        ("calls", POINTER(Call)),
        ("mailbox", c_void_p),
        ("numbers", c_void_p),
        *((name, c_int64) for name in ("datasets", "words", "commit", "calls_done")),
        ("failed", POINTER(Instance)),
        ("message", c_char_p),
        ("port", c_char_p),
    )


def shape_of(widths: Sequence[int], memories: Sequence[plan.Memory]) -> Instance:
    """An instance that has its ports and memories, but as yet no values."""
    described = [Memory(memory.name.encode(), memory.width, memory.written, memory.depth) for memory in memories]
    return Instance(
        path=b"",
        ports=(Value * len(widths))(*map(Value, widths)),
        memories=(Memory * len(memories))(*described),
        memory_count=len(memories),
    )
