"""The inner loop of the CPU kernels: a weighted sum of a matrix's rows, held in vector registers.

LLVM's own vectorizer would store the sums after every row. The vectors here have no particular instruction set.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CACHE_LINE = 64
BLOCK_BYTES = 256  # of sums at a time: eight of AVX2's sixteen registers

_CONTRACT = ("contract",)


def _repeated(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(single, single, ir.Constant(ir.VectorType(cgutils.int32_t, lanes), None))


def _emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    total, start, matrix, rows, factors = (
        None if kind == types.none else context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args, values, strict=True)
    )
    assert total and matrix
    dtype, number = signature.args[0].dtype, cgutils.intp_t
    element, width = context.get_data_type(dtype), builder.extract_value(total.shape, 0)
    count = builder.extract_value((rows or factors or matrix).shape, 0)

    def at(array: Any, index: Any) -> Any:
        return cgutils.pointer_add(builder, array.data, builder.mul(index, builder.extract_value(array.strides, 0)))

    def add_block(*vectors: tuple[int, Any]) -> None:
        """Some vectors at once, each with its lanes and first column. They may overlap, and so cover any width."""
        kinds = [ir.VectorType(element, lanes) for lanes, _ in vectors]

        def places(row: Any) -> list[Any]:
            addresses = (builder.gep(row, [column]) for _, column in vectors)
            return [builder.bitcast(each, kind.as_pointer()) for each, kind in zip(addresses, kinds, strict=True)]

        firsts = (
            [builder.load(each, align=1) for each in places(start.data)] if start else [each(None) for each in kinds]
        )
        sums = [cgutils.alloca_once_value(builder, first) for first in firsts]
        with cgutils.for_range(builder, count) as loop:
            row = builder.sext(builder.load(at(rows, loop.index)), number) if rows else loop.index
            with builder.if_then(builder.icmp_signed(">=", row, number(0)), likely=True):
                if factors:
                    scalar = context.cast(
                        builder, builder.load(at(factors, loop.index)), signature.args[4].dtype, dtype
                    )
                for kept, place in zip(sums, places(at(matrix, row)), strict=True):
                    term, so_far = builder.load(place, align=1), builder.load(kept)
                    factor = _repeated(builder, scalar, term.type.count) if factors else None
                    if isinstance(dtype, types.Float):
                        term = builder.fmul(term, factor, flags=_CONTRACT) if factors else term
                        builder.store(builder.fadd(so_far, term, flags=_CONTRACT), kept)
                    else:
                        builder.store(builder.add(so_far, builder.mul(term, factor) if factors else term), kept)
        for kept, place in zip(sums, places(total.data), strict=True):
            builder.store(builder.load(kept), place, align=1)

    most = BLOCK_BYTES * 8 // dtype.bitwidth
    tail = most // 8  # so few more columns, such as the PSQT's, join the last block: a pass of their own costs as much
    stop = builder.select(builder.icmp_signed(">", width, number(most)), builder.sub(width, number(tail)), width)
    with cgutils.for_range_slice(builder, number(0), stop, number(most)) as (column, _):
        left, done = builder.sub(width, column), builder.append_basic_block()
        left = builder.select(builder.icmp_signed("<=", left, number(most + tail)), left, number(most))
        end = builder.add(column, left)
        with builder.if_then(builder.icmp_signed(">", left, number(most))):
            halves = ((most // 2, builder.add(column, number(offset))) for offset in (0, most // 2))
            add_block(*halves, (tail, builder.sub(end, number(tail))))
            builder.branch(done)
        for lanes in (most >> shift for shift in range(1, most.bit_length())):
            with builder.if_then(builder.icmp_signed(">", left, number(lanes if lanes > 1 else 0))):
                add_block((lanes, column), (lanes, builder.sub(end, number(lanes))))
                builder.branch(done)
        builder.branch(done)
        builder.position_at_end(done)
    return context.get_dummy_value()


@intrinsic
def prefetch(context: Any, array: Any) -> Any:
    """Start bringing a dense array into the cache, to be written."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found, whole = context.make_array(signature.args[0])(context, builder, values[0]), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, whole, whole, whole])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        size = builder.mul(found.nitems, found.itemsize)
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(CACHE_LINE)) as (offset, _):
            builder.call(
                function,
                [cgutils.pointer_add(builder, found.data, offset, cgutils.voidptr_t), whole(1), whole(2), whole(1)],
            )
        return context.get_dummy_value()

    return types.none(array), emit


@intrinsic
def add_rows(context: Any, total: Any, start: Any, matrix: Any, rows: Any, factors: Any) -> Any:
    """`total[:] = start + sum(factors[k] * matrix[rows[k], :len(total)])`, in the order of k.

    A negative row is skipped. `start`, `rows` and `factors` may each be None, for zeros, 0, 1, ... and ones. `total`,
    `start` and the matrix have one type, and their columns are adjacent in memory.
    """
    if all(each == types.none or each.dtype == total.dtype for each in (start, matrix)):
        return types.none(total, start, matrix, rows, factors), _emit
    return None
