"""Turns functions into object code for this kind of processor. It runs in a child process of `caching`."""

import gc
import sys
from collections.abc import Callable, Mapping
from typing import Any

import llvmlite.binding as llvm
from numba import cfunc, types

from vidpipe.system.native.loading import target_machine

Entries = Mapping[str, tuple[Callable[..., Any], Any]]  # by the name to export: a function, and its Numba signature

# The one part of Numba's runtime that the code names. It is never called, since no array owns its memory.
_NOTHING_TO_FREE = "define void @NRT_MemInfo_call_dtor(ptr %memory) { ret void }"


def taking(addresses: int, integers: int = 0, floats: int = 0, *, counts: bool) -> Any:
    """The signature of an entry with those arguments, in that order. One that `counts` returns an integer."""
    arguments = *[types.voidptr] * addresses, *[types.int64] * integers, *[types.float64] * floats
    return (types.int64 if counts else types.void)(*arguments)


def object_code(entries: Entries) -> bytes:
    module, exported = llvm.parse_assembly(_NOTHING_TO_FREE), {}
    machine = target_machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for name, (function, signature) in entries.items():
        entry = cfunc(signature, error_model="numpy")(function)
        module.link_in(llvm.parse_assembly(entry.inspect_llvm()))
        exported[entry.native_name] = name
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name in exported:
            symbol.name = exported[symbol.name]
        elif not symbol.is_declaration:
            symbol.linkage = llvm.Linkage.internal
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes.getModulePassManager().run(module, passes)
    # LLVM would end the process that loads code with a name that it cannot find.
    needed = [one.name for one in (*module.functions, *module.global_variables) if one.is_declaration]
    if needed := [name for name in needed if not name.startswith("llvm.") and name != "sqrt"]:
        raise RuntimeError(f"the code does not stand alone, but needs {', '.join(needed)}")
    return bytes(machine.emit_object(module))


def write_object_code(entries: Entries) -> None:
    """To stdout, where the parent reads it."""
    gc.disable()  # it would take a fifth of the time
    sys.stdout.buffer.write(object_code(entries))
