"""Loads compiled code into this process."""

import ctypes
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm

from vidpipe.system.native.caching import Kernels, object_code


def target_machine() -> Any:
    """Any processor of this kind. Without fused multiplications, all of them compute the same bits."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)


def load_engine(kernels: Kernels) -> Any:
    """An engine that has `get_function_address`. It owns the code's memory, so keep it."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_code(kernels)))
    engine.finalize_object()
    return engine


def entry(
    engine: Any, name: str, addresses: int, integers: int = 0, floats: int = 0, *, counts: bool, frees_the_gil: bool
) -> Callable[..., Any]:
    """A function that `compiling.taking` describes with the same numbers."""
    kind = ctypes.CFUNCTYPE if frees_the_gil else ctypes.PYFUNCTYPE
    arguments = *[ctypes.c_void_p] * addresses, *[ctypes.c_int64] * integers, *[ctypes.c_double] * floats
    return kind(ctypes.c_int64 if counts else None, *arguments)(engine.get_function_address(name))
