/* What tile kernels on tensor cores call. An `unsigned` address is one in shared memory. */

enum { TILE_ROW = 128, TILE_VECTOR = 16, PACK_SIDE = 64, PACK_THREADS = 256 };

typedef struct {
    unsigned words[4];
} __attribute__((aligned(16))) __omp2ptx_vector;

unsigned __omp2ptx_broadcast_word(unsigned mask, unsigned word, unsigned lane, unsigned clamp)
    __asm__("llvm.nvvm.shfl.sync.idx.i32");

/* True in one lane of the warp. */
unsigned __omp2ptx_elect(void)
    __asm__("ptx:{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 $0, 1, 0, p; }");
unsigned __omp2ptx_cluster_rank(void) __asm__("llvm.nvvm.read.ptx.sreg.cluster.ctarank");
unsigned __omp2ptx_in_block(unsigned address, unsigned rank)
    __asm__("ptx:mapa.shared::cluster.u32 $0, $1, $2;");

/* In rows of 128 bytes, each vector's place is turned by the row's number, so that a column of
 * eight vectors lies in all the banks. Tensor cores and the copy engine read them so. */
INLINE unsigned __omp2ptx_swizzled(unsigned row, unsigned byte)
{
    return row * TILE_ROW + (byte ^ row % 8 * TILE_VECTOR);
}

/* `x`, by an instruction that ptxas must keep: it does not know that a tile grid has one layer. */
INLINE float __omp2ptx_moved(float x)
{
    union {
        float value;
        unsigned bits;
    } both = {x};
    both.bits ^= __omp2ptx_block_z();
    return both.value;
}

/* ---- Finishing ---- */

double __omp2ptx_rough_reciprocal(double) __asm__("llvm.nvvm.rcp.approx.ftz.d");

/* `a / b`, correctly rounded, with no branch. Each step gains 19 bits, and a quotient of floats is
 * either exact in a double or at least 2^-49 of itself away from a tie. The first guess is already
 * right where an operand is zero, infinite or not a number. */
INLINE float __omp2ptx_divide(float a, float b)
{
    double x = a, y = b, reciprocal = __omp2ptx_rough_reciprocal(y), guess = x * reciprocal;
    double better = fma(fma(-y, guess, x), reciprocal, guess);
    double best = fma(fma(-y, better, x), reciprocal, better);
    return fabs(best) > 0 ? best : guess;
}

/* LLVM can neither move these nor see through them, so it keeps nothing derived from them in
 * registers, of which the sums leave few. */
unsigned __omp2ptx_lane(void) __asm__("ptx:mov.u32 $0, %laneid;");
const char *__omp2ptx_opaque(const char *) __asm__("ptx:mov.b64 $0, $1;");

/* A whole warp moves a piece between an array and swizzled rows. A load fills all `height`. */
#define PIECE_COPIES(size, type)                                                                   \
    INLINE void __omp2ptx_store_piece##size(char *to, const char *piece, unsigned rows,            \
                                            unsigned columns, long down, long across)              \
    {                                                                                              \
        unsigned lane = __omp2ptx_lane();                                                          \
        _Pragma("nounroll") for (unsigned column = lane; column < columns; column += WARP) {       \
            char *at = to + column * across;                                                       \
            _Pragma("unroll 2") for (unsigned row = 0; row < rows; row++) {                        \
                *(type *)at = *(const type *)(piece + __omp2ptx_swizzled(row, column * size));     \
                at += down;                                                                        \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    INLINE void __omp2ptx_load_piece##size(const char *from, char *piece, unsigned rows,           \
                                           unsigned columns, long down, long across,               \
                                           unsigned height)                                        \
    {                                                                                              \
        unsigned lane = __omp2ptx_lane();                                                          \
        _Pragma("nounroll") for (unsigned column = lane; column < TILE_ROW / size; column += WARP) \
            _Pragma("nounroll") for (unsigned top = 0; top < height; top += 8) {                   \
                const char *at = from + column * across + top * down;                              \
                int left = column < columns ? rows - top : 0;                                      \
                type values[8];                                                                    \
                _Pragma("unroll") for (int row = 0; row < 8; row++) {                              \
                    values[row] = row < left ? *(const type *)at : 0;                              \
                    at = __omp2ptx_opaque(at + down);                                              \
                }                                                                                  \
                _Pragma("unroll") for (int row = 0; row < 8; row++)                                \
                    *(type *)(piece + top * TILE_ROW + __omp2ptx_swizzled(row, column * size)) =   \
                        values[row];                                                               \
            }                                                                                      \
    }

PIECE_COPIES(1, unsigned char)
PIECE_COPIES(2, unsigned short)
PIECE_COPIES(4, unsigned)
PIECE_COPIES(8, unsigned long)

/* Whether rows of so many bytes are made of whole aligned vectors. */
INLINE int __omp2ptx_is_in_vectors(const char *start, unsigned bytes, long down)
{
    return ((size_t)start | down | bytes) % TILE_VECTOR == 0;
}

INLINE void __omp2ptx_store_vectors(char *to, const char *piece, unsigned rows, unsigned bytes,
                                    long down)
{
    unsigned lane = __omp2ptx_lane(), byte = lane % 8 * TILE_VECTOR;
#pragma nounroll
    for (unsigned row = lane / 8; row < rows && byte < bytes; row += WARP / 8)
        *(__omp2ptx_vector *)(to + row * down + byte) =
            *(const __omp2ptx_vector *)(piece + __omp2ptx_swizzled(row, byte));
}

/* Called by a warp that has stored its partial sums. In the last of the `splits` that share the
 * counter it returns true, and all their sums can be read. Counters have four bits, and start and
 * end at zero. */
INLINE int __omp2ptx_is_last_split(unsigned *counters, unsigned counter, unsigned splits)
{
    unsigned *word = counters + counter / 8, shift = counter % 8 * 4, is_last = 0;
    __omp2ptx_warp_barrier(-1);
    if (__omp2ptx_thread_x() % WARP == 0) {
        unsigned before = __atomic_fetch_add(word, 1u << shift, __ATOMIC_ACQ_REL);
        is_last = (before >> shift & 15) == splits - 1;
        if (is_last)
            __atomic_fetch_sub(word, splits << shift, __ATOMIC_RELAXED);
    }
    __omp2ptx_warp_barrier(-1);
    return __omp2ptx_broadcast_word(-1, is_last, 0, WARP - 1);
}

/* ---- Packing ---- */

INLINE unsigned __omp2ptx_squares(long length)
{
    return (length - 1) / PACK_SIDE + 1;
}

/* Where the block's square starts in a view: in the first two dimensions, and in all others. */
INLINE long __omp2ptx_square_left(long columns, long rows)
{
    return (long)(__omp2ptx_block_x() % __omp2ptx_squares(columns)) * PACK_SIDE;
}

INLINE long __omp2ptx_square_top(long columns, long rows)
{
    unsigned rest = __omp2ptx_block_x() / __omp2ptx_squares(columns);
    return (long)(rest % __omp2ptx_squares(rows)) * PACK_SIDE;
}

INLINE unsigned __omp2ptx_square_plane(long columns, long rows)
{
    return __omp2ptx_block_x() / __omp2ptx_squares(columns) / __omp2ptx_squares(rows);
}

/* A block fills a square in shared memory, with zeros beyond the view, and writes it to rows
 * `pitch` bytes apart. A copy reads along whichever of the first two dimensions is contiguous. */
#define PACK(size, type)                                                                           \
    TEAM_SHARED __attribute__((aligned(16)))                                                       \
    type __omp2ptx_square##size[PACK_SIDE][PACK_SIDE + TILE_VECTOR / size];                        \
                                                                                                   \
    INLINE type *__omp2ptx_square_place##size(unsigned row, unsigned column)                       \
    {                                                                                              \
        return &__omp2ptx_square##size[row][column];                                               \
    }                                                                                              \
                                                                                                   \
    INLINE void __omp2ptx_write_square##size(char *to, long pitch, long columns, long rows)        \
    {                                                                                              \
        enum { VECTORS = PACK_SIDE * size / TILE_VECTOR };                                         \
        long left = __omp2ptx_square_left(columns, rows);                                          \
        long top = __omp2ptx_square_top(columns, rows);                                            \
        to += (__omp2ptx_square_plane(columns, rows) * rows + top) * pitch + left * size;          \
        unsigned thread = __omp2ptx_thread_x(), column = thread % VECTORS * (TILE_VECTOR / size);  \
        __omp2ptx_aligned_barrier(0);                                                              \
        _Pragma("unroll") for (unsigned i = 0; i < size; i++) {                                    \
            unsigned row = thread / VECTORS + i * (PACK_THREADS / VECTORS);                        \
            if (row < rows - top && column < columns - left)                                       \
                *(__omp2ptx_vector *)(to + row * pitch + column * size) =                          \
                    *(__omp2ptx_vector *)&__omp2ptx_square##size[row][column];                     \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    INLINE void __omp2ptx_pack##size(char *to, long pitch, const char *from, long columns,         \
                                     long rows, long count2, long count3, long stride0,            \
                                     long stride1, long stride2, long stride3, long stride4)       \
    {                                                                                              \
        unsigned thread = __omp2ptx_thread_x(), rest = __omp2ptx_square_plane(columns, rows);      \
        long left = __omp2ptx_square_left(columns, rows);                                          \
        long top = __omp2ptx_square_top(columns, rows);                                            \
        from += left * stride0 + top * stride1 + rest % (unsigned)count2 * stride2;                \
        rest /= (unsigned)count2;                                                                  \
        from += rest % (unsigned)count3 * stride3 + rest / (unsigned)count3 * stride4;             \
        unsigned width = columns - left < PACK_SIDE ? columns - left : PACK_SIDE;                  \
        unsigned height = rows - top < PACK_SIDE ? rows - top : PACK_SIDE;                         \
                                                                                                   \
        enum { AT_ONCE = PACK_THREADS / PACK_SIDE, OWN = PACK_SIDE / AT_ONCE };                    \
        int turned = stride0 != size && stride1 == size;                                           \
        unsigned near = thread % PACK_SIDE, far = thread / PACK_SIDE;                              \
        unsigned far_end = near >= (turned ? height : width) ? 0 : turned ? width : height;        \
        long far_stride = turned ? stride0 : stride1;                                              \
        from += near * (turned ? stride1 : stride0) + far * far_stride;                            \
        type own[OWN];                                                                             \
        _Pragma("unroll") for (unsigned i = 0; i < OWN; i++)                                       \
            own[i] = far + i * AT_ONCE < far_end                                                   \
                         ? *(const type *)(from + i * AT_ONCE * far_stride) : 0;                   \
        type *place = &__omp2ptx_square##size[turned ? near : far][turned ? far : near];           \
        unsigned apart = AT_ONCE * (turned ? 1 : PACK_SIDE + TILE_VECTOR / size);                  \
        _Pragma("unroll") for (unsigned i = 0; i < OWN; i++)                                       \
            place[i * apart] = own[i];                                                             \
        __omp2ptx_write_square##size(to, pitch, columns, rows);                                    \
    }

PACK(1, unsigned char)
PACK(2, unsigned short)
PACK(4, unsigned)
PACK(8, unsigned long)
