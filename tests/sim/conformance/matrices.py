"""Where the PTX manual puts each element of a matrix, and what a product of them must be.

The layouts are the manual's own formulas, shape by shape. They share nothing with the simulator's.
"""

import numpy as np

SIZES = {"f16": 2, "bf16": 2, "tf32": 4, "s8": 1, "u8": 1, "f64": 8}
SUMS = {"f16": "f32", "bf16": "f32", "tf32": "f32", "s8": "s32", "u8": "s32", "f64": "f64"}
_STORED = {"f16": "f2", "tf32": "f4", "f32": "f4", "f64": "f8", "s8": "i1", "u8": "u1", "s32": "i4"}

# The row and column of element i in lane 4g + t, by the size of an element, and by m and k.
_A = {
    (2, 16, 8): lambda g, t, i: (g + 8 * (i >= 2), 2 * t + i % 2),
    (2, 16, 16): lambda g, t, i: (g + 8 * np.isin(i, (2, 3, 6, 7)), 2 * t + i % 2 + 8 * (i >= 4)),
    (1, 8, 16): lambda g, t, i: (g, 4 * t + i),
    (1, 16, 16): lambda g, t, i: (g + 8 * (i >= 4), 4 * t + i % 4),
    (1, 16, 32): lambda g, t, i: (g + 8 * (i % 8 >= 4), 4 * t + i % 4 + 16 * (i >= 8)),
    (4, 16, 4): lambda g, t, i: (g + 8 * i, t),
    (4, 16, 8): lambda g, t, i: (g + 8 * (i % 2), t + 4 * (i >= 2)),
    (8, 8, 4): lambda g, t, i: (g, t),
    (8, 16, 4): lambda g, t, i: (g + 8 * i, t),
    (8, 16, 8): lambda g, t, i: (g + 8 * (i % 2), t + 4 * (i >= 2)),
    (8, 16, 16): lambda g, t, i: (g + 8 * (i % 2), 2 * i - 2 * (i % 2) + t),
}
_B = {
    1: lambda g, t, i: (4 * t + i % 4 + 16 * (i >= 4), g),
    2: lambda g, t, i: (2 * t + i % 2 + 8 * (i >= 2), g),
    4: lambda g, t, i: (t + 4 * i, g),
    8: lambda g, t, i: (t + 4 * i, g),
}


def _dealt(matrix, formula):
    lane, i = np.indices((32, matrix.size // 32))
    return np.ascontiguousarray(matrix[formula(lane // 4, lane % 4, i)])


def _by_warp(matrix, formula):
    return np.concatenate([_dealt(matrix[i : i + 16], formula) for i in range(0, len(matrix), 16)])


def fragments_of_a(a):
    """By thread and element. Each warp has sixteen rows."""
    return _by_warp(a, _A[a.itemsize, min(len(a), 16), a.shape[1]])


def fragments_of_b(b):
    return _dealt(b, _B[b.itemsize])


def fragments_of_sums(d):
    return _by_warp(d, lambda g, t, i: (g + 8 * (i % 4 >= 2), 2 * t + i % 2 + 8 * (i // 4)))


def swizzle(offsets, width):
    """CuTe's Swizzle<B, 4, 3>, on offsets in bytes."""
    bits = {0: 0, 32: 1, 64: 2, 128: 3}[width]
    return offsets ^ (offsets >> 7) % (1 << bits) << 4


def _offsets(shape, strides):
    """A mode of a CuTe layout: the first size is the fastest."""
    coordinates = np.unravel_index(np.arange(np.prod(shape)), shape, order="F")
    return sum(each * stride for each, stride in zip(coordinates, strides, strict=True))


def lay_out(shared, start, matrix, width, k_major, skip=0):
    """Puts a matrix, indexed by m or n and then k, in a canonical layout. Returns its descriptor.

    The offsets leave gaps, so that neither can pass for the other. `skip` starts within a swizzled
    row, as each step along k after the first does.
    """
    size, (count, depth) = matrix.itemsize, matrix.shape
    t, w = 16 // size, max(width // 16, 1)
    if k_major:
        leading, stride = (16, 128 * w) if width else (128, 384)
        across = _offsets((8, count // 8), (w * t, stride // size))
        along = _offsets((t, 2), (1, t if width else leading // size))
    else:
        leading, stride = (384 * w, 128 * w) if width else (128, 384)
        outer, inner = (leading, stride) if width else (stride, leading)
        across = _offsets((t, w, -(-count // (t * w))), (1, t, outer // size))[:count]
        along = _offsets((8, depth // 8), (w * t, inner // size))
    places = swizzle(start + skip + size * (across[:, None] + along), width)
    shared.view(matrix.dtype)[places // size] = matrix
    code = {0: 0, 128: 1, 64: 2, 32: 3}[width]
    return start + skip >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | code << 62


def draw(random, type, shape):
    """Elements as they are stored. Those of tf32 have bits that a product must ignore."""
    if type == "bf16":
        return (random.standard_normal(shape, np.float32).view("u4") >> 16).astype("u2")
    dtype = np.dtype(_STORED[type])
    if dtype.kind == "f":
        return random.standard_normal(shape).astype(dtype)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def _values(type, stored):
    if type == "bf16":
        stored = (stored.astype("u4") << 16).view("f4")
    elif type == "tf32":
        stored = (stored.view("u4") >> 13 << 13).view("f4")
    return stored.astype(np.longdouble)


class Product:
    """Random operands of D = sign * A * B + C, and a test of a result."""

    def __init__(self, types, m, n, k, sign=1, accumulates=True, saturates=False):
        random = np.random.default_rng([m, n, k])
        self.sums = SUMS[types[0]]
        self.a, self.b = draw(random, types[0], (m, k)), draw(random, types[1], (k, n))
        self.c = draw(random, self.sums, (m, n))
        if saturates:  # each sum runs one way, so that the order of its terms cannot matter
            self.a, self.b = self.a & 127 | self.a[:, :1] & ~self.a.dtype.type(127), self.b & 127
            self.c = np.where(self.c < 0, -(2**31) + self.c % 99999, 2**31 - 1 - self.c % 99999)
        a, b, c = _values(types[0], self.a), _values(types[1], self.b), self.c * accumulates
        self.d = sign * a @ b + c
        self.error = (abs(a) @ abs(b) + abs(c)) * {"f32": 2**-20, "f64": 2**-50}.get(self.sums, 0)
        if self.sums == "s32":
            exact = self.d.astype(np.int64)
            self.d = (exact.clip(-(2**31), 2**31 - 1) if saturates else exact).astype(np.int32)

    def is_held_by(self, registers, arranged=fragments_of_sums):
        found = np.ascontiguousarray(registers).view(self.c.dtype).astype(np.longdouble)
        return bool((abs(found - arranged(self.d)) <= arranged(self.error)).all())
