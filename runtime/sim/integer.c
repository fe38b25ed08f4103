/* The integer instructions that are more than a few LLVM operations. */
#include "launch.h"

static unsigned integer_width(word mode)
{
    return 8 << mode_type(mode) % 4;
}
static bool is_signed(word mode)
{
    return mode_type(mode) >= TYPE_S8;
}
static word low_bits(unsigned count)
{
    return count >= 64 ? ~(word)0 : ((word)1 << count) - 1;
}

/* PTX leaves division by zero open; a GPU gives all ones. */
word sim_divide(word mode, word a, word b)
{
    if (!b)
        return ~(word)0;
    if (!is_signed(mode))
        return a / b;
    return (int64_t)b == -1 ? -a : (word)((int64_t)a / (int64_t)b);
}

word sim_remainder(word mode, word a, word b)
{
    return b ? a - sim_divide(mode, a, b) * b : ~(word)0;
}

word sim_multiply_high(word mode, word a, word b)
{
    if (is_signed(mode))
        return (__int128)(int64_t)a * (int64_t)b >> integer_width(mode);
    return (unsigned __int128)a * b >> integer_width(mode);
}

word sim_popc(word mode, word a)
{
    return __builtin_popcountll(a & low_bits(integer_width(mode)));
}

word sim_clz(word mode, word a)
{
    return integer_width(mode) - (a ? 64 - __builtin_clzll(a) : 0);
}

word sim_brev(word mode, word a)
{
    word reversed = 0;
    for (unsigned i = 0; i < integer_width(mode); i++)
        reversed = reversed << 1 | (a >> i & 1);
    return reversed;
}

/* The operation is 1 for `.shiftamt`. */
word sim_bfind(word mode, word a)
{
    if (is_signed(mode) && (int64_t)a < 0)
        a = ~a;
    if (!a)
        return ~(word)0;
    unsigned position = 63 - __builtin_clzll(a);
    return mode_operation(mode) ? integer_width(mode) - 1 - position : position;
}

word sim_bfe(word mode, word a, word position, word length)
{
    unsigned width = integer_width(mode);
    position &= 0xff;
    length &= 0xff;
    if (!length)
        return 0;
    unsigned top = position + length < width ? position + length : width;
    word kept = position < width ? low_bits(top - position) : 0;
    word field = position < width ? a >> position & kept : 0;
    return is_signed(mode) && a >> (top - 1) & 1 ? field | ~kept : field;
}

word sim_bfi(word mode, word a, word b, word position, word length)
{
    position &= 0xff;
    if (position >= integer_width(mode))
        return b;
    word field = low_bits(length & 0xff) << position;
    return (b & ~field) | (a << position & field);
}

word sim_fns(word mode, word mask, word base, word offset)
{
    (void)mode;
    int64_t remaining = (int32_t)offset, step = remaining < 0 ? -1 : 1;
    if (!remaining)
        return base < 32 && mask >> base & 1 ? base : ~(word)0;
    for (word position = base; position < 32; position += step)
        if (mask >> position & 1 && !(remaining -= step))
            return position;
    return ~(word)0;
}

word sim_prmt(word mode, word a, word b, word selector)
{
    static const uint16_t fixed_selectors[][4] = {
        [PERMUTE_F4E] = {0x3210, 0x4321, 0x5432, 0x6543},
        [PERMUTE_B4E] = {0x5670, 0x6701, 0x7012, 0x0123},
        [PERMUTE_RC8] = {0x0000, 0x1111, 0x2222, 0x3333},
        [PERMUTE_ECL] = {0x3210, 0x3211, 0x3222, 0x3333},
        [PERMUTE_ECR] = {0x0000, 0x1110, 0x2210, 0x3210},
        [PERMUTE_RC16] = {0x1010, 0x3232, 0x1010, 0x3232},
    };
    if (mode_operation(mode) != PERMUTE_ANY)
        selector = fixed_selectors[mode_operation(mode)][selector & 3];
    word bytes = b << 32 | a, result = 0;
    for (unsigned i = 0; i < 4; i++, selector >>= 4) {
        word byte = bytes >> 8 * (selector & 7) & 0xff;
        if (selector & 8)
            byte = byte & 0x80 ? 0xff : 0;
        result |= byte << 8 * i;
    }
    return result;
}

word sim_lop3(word mode, word a, word b, word c, word table)
{
    (void)mode;
    word result = 0;
    for (unsigned row = 0; row < 8; row++)
        if (table >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}
