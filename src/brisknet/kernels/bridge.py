"""Joins generated vector code to Numba: raw pointers, and routines that Numba code can call."""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel.models import PointerModel
from numba.extending import NativeValue, intrinsic, overload, register_model, unbox

from brisknet.kernels.emitter import F64, I64, Emitter, Value

# An array or None in Python; the address of its first element, or null, in compiled code.
type Address = Any

# Helpers are pasted into their kernel, so each routine is optimised once and not once a caller.
inline = numba.njit(inline="always")


class Pointer(types.CPointer):
    """A C pointer that takes its value from an array and supports `pointer + offset`."""

    def __init__(self, dtype: types.Type) -> None:
        super().__init__(dtype)
        self.name = f"Pointer({dtype})"


register_model(Pointer)(PointerModel)


@unbox(Pointer)
def _unbox_pointer(kind: Pointer, source: ir.Value, c: Any) -> NativeValue:
    builder, pointer = c.builder, c.context.get_value_type(kind)
    address = cgutils.alloca_once_value(builder, pointer(None))
    with builder.if_then(builder.icmp_unsigned("!=", source, c.pyapi.borrow_none())):
        # NumPy's ABI puts `data` right after the object header.
        field = cgutils.pointer_add(builder, source, object.__basicsize__, pointer.as_pointer())
        builder.store(builder.load(field), address)
    return NativeValue(builder.load(address))


@intrinsic
def _offset(typing: Any, pointer: Pointer, offset: types.Integer) -> Any:
    return pointer(pointer, types.int64), lambda _, builder, __, args: builder.gep(
        args[0], args[1:]
    )


@overload(operator.add)
def _add(pointer, offset):  # type: ignore[no-untyped-def]  # Numba compares the two signatures.
    if isinstance(pointer, Pointer) and isinstance(offset, types.Integer):
        return lambda pointer, offset: _offset(pointer, offset)
    return None


@intrinsic
def recast(typing: Any, pointer: Pointer, like: types.Type) -> Any:
    """The same address, as a pointer to a NumPy number type, or to a value's type."""
    result = Pointer(getattr(like, "instance_type", like))

    def emit(context: Any, builder: ir.IRBuilder, _: Any, args: list[ir.Value]) -> ir.Value:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(pointer, like), emit


@intrinsic
def aligned(typing: Any, pointer: Pointer) -> Any:
    """The next address that starts a cache line."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, args: list[ir.Value]) -> ir.Value:
        gap = builder.and_(builder.neg(builder.ptrtoint(args[0], I64)), I64(63))
        return builder.bitcast(
            builder.gep(builder.bitcast(args[0], cgutils.voidptr_t), [gap]), args[0].type
        )

    return pointer(pointer), emit


@intrinsic
def present(typing: Any, pointer: Pointer) -> Any:
    """Whether Python passed an array, and not None."""
    return types.boolean(pointer), lambda _, builder, __, args: cgutils.is_not_null(
        builder, args[0]
    )


def routine(returns: types.Type = types.void) -> Callable[[Callable[..., Any]], Any]:
    """Make `write(emitter, *values)` callable from Numba code as `write(*arguments)`.

    Its vectors have the type of its first pointer to floats. It is written once for each kernel.
    """

    def decorate(write: Callable[..., Any]) -> Any:
        def define(context: Any, module: ir.Module, args: list[ir.Value]) -> ir.Function:
            kinds = [arg.type for arg in args]
            name = f"{write.__module__}.{write.__name__}({', '.join(map(str, kinds))})"
            if name in module.globals:
                return module.globals[name]
            result = ir.VoidType() if returns == types.void else context.get_value_type(returns)
            function = ir.Function(module, ir.FunctionType(result, kinds), name)
            function.linkage = "internal"
            pointees = [kind.pointee for kind in kinds if isinstance(kind, ir.PointerType)]
            real = next((kind for kind in pointees if not isinstance(kind, ir.IntType)), F64)
            g = Emitter(ir.IRBuilder(function.append_basic_block()), real)
            value = write(g, *(Value(g, arg) for arg in function.args))
            if returns == types.void:
                g.builder.ret_void()
            else:
                g.builder.ret(g.convert(value, result).ir)
            return function

        def emit(context: Any, builder: ir.IRBuilder, _: Any, packed: list[ir.Value]) -> ir.Value:
            args = cgutils.unpack_tuple(builder, packed[0])
            result = builder.call(define(context, builder.module, args), args)
            return context.get_dummy_value() if returns == types.void else result

        def typed(typing: Any, *args: types.Type) -> Any:
            kinds = [types.unliteral(arg) for arg in args]
            return returns(types.StarArgTuple.from_types(kinds)), emit

        typed.__name__, typed.__doc__ = write.__name__, write.__doc__
        return intrinsic(typed)

    return decorate
