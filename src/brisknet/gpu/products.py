"""Matrix products on the tensor cores, with float32's range and accuracy.

A float32 number is exactly the sum of three bfloat16 pieces. Six of their nine products matter.
That costs the cores what three TF32 products do, and pieces move between registers more cheaply.
"""

import triton
import triton.language as tl


@triton.jit
def pieces_of(x: tl.tensor) -> tl.tuple:
    """The largest first."""
    pieces = ()
    for _ in tl.static_range(3):
        bits = x.to(tl.int32, bitcast=True)
        pieces += ((bits >> 16).to(tl.int16).to(tl.bfloat16, bitcast=True),)
        x -= (bits & -65536).to(tl.float32, bitcast=True)
    return pieces


@triton.jit
def turned(x: tl.tuple) -> tl.tuple:
    return tl.trans(x[0]), tl.trans(x[1]), tl.trans(x[2])


@triton.jit
def product(a: tl.tuple, b: tl.tuple) -> tl.tensor:
    """The cores round their sums towards 0, so add up long sums outside."""
    least = tl.dot(a[0], b[2], tl.dot(a[2], b[0], tl.dot(a[1], b[1])))
    return tl.dot(a[0], b[0], tl.dot(a[0], b[1], tl.dot(a[1], b[0], least)))
