"""Asking for memory ahead of its use, where the processor cannot guess it: rows that are far apart."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable

from momdp_dsl.kernels.jit import inline

_LINE_BYTES = 64


def _fetch(array: np.ndarray, place: int) -> None:
    """Does nothing in plain Python."""


@type_callable(_fetch)
def _type_of_fetch(_: Any) -> Any:
    return lambda array, place: types.none


@lower_builtin(_fetch, types.Array, types.Integer)
def _lower_fetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    kind = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
    address = builder.bitcast(builder.gep(data, [arguments[1]]), byte)
    for_reading, into_every_cache, as_data = word(0), word(3), word(1)
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, for_reading, into_every_cache, as_data])
    return context.get_dummy_value()


@inline
def prefetch(array: np.ndarray, first: int, last: int) -> None:
    for place in range(np.int64(first), np.int64(last), _LINE_BYTES // array.itemsize):
        _fetch(array, place)
