/* Atomic operations and fences. They are atomic on the host too, for kernels on other streams. */
#include "checks.h"
#include "report.h"

enum { FENCE_FUEL = 256 }; /* a loop with a fence is likely to be waiting */

/* A GPU adds in global memory with its L2 cache's own adder, which flushes subnormal floats and
 * passes a double's NaN on as it is. */
enum { IN_CACHE = 1 << 30 };

static bool is_nan(word bits)
{
    return bits << 1 > (word)0x7ff << 53;
}

static word add_halves(unsigned type, word a, word b)
{
    word mode = FLOAT_ADD | type << SHIFT_TYPE;
    return sim_arithmetic(mode, a & 0xffff, b & 0xffff, 0) |
           sim_arithmetic(mode, a >> 16, b >> 16, 0) << 16;
}

static bool is_less(unsigned type, word a, word b)
{
    if (type == TYPE_S32)
        return (int32_t)a < (int32_t)b;
    return type == TYPE_S64 ? (int64_t)a < (int64_t)b : a < b;
}

word combine(unsigned mode, word old, word operand)
{
    unsigned type = mode_type(mode);
    switch (mode_operation(mode)) {
    case ATOMIC_ADD:
        if (type == TYPE_F16X2 || type == TYPE_BF16X2)
            return add_halves(type == TYPE_F16X2 ? TYPE_F16 : TYPE_BF16, old, operand);
        if (type == TYPE_F64 && mode & IN_CACHE && (is_nan(operand) || is_nan(old)))
            return is_nan(operand) ? operand : old;
        if (type >= TYPE_F16)
            return sim_arithmetic(FLOAT_ADD | type << SHIFT_TYPE |
                                      (type == TYPE_F32 && mode & IN_CACHE ? MODE_FTZ : 0),
                                  operand, old, 0);
        return old + operand;
    case ATOMIC_MIN: return is_less(type, operand, old) ? operand : old;
    case ATOMIC_MAX: return is_less(type, old, operand) ? operand : old;
    case ATOMIC_AND: return old & operand;
    case ATOMIC_OR: return old | operand;
    case ATOMIC_XOR: return old ^ operand;
    case ATOMIC_INC: return old >= operand ? 0 : old + 1;
    case ATOMIC_DEC: return old == 0 || old > operand ? operand : old - 1;
    default: return operand;
    }
}

#define DEFINE_UPDATE(name, type)                                                                  \
    static word name(void *bytes, unsigned mode, word operand, word replacement, word *changed)    \
    {                                                                                              \
        type old = __atomic_load_n((type *)bytes, __ATOMIC_SEQ_CST), new;                          \
        do {                                                                                       \
            new = mode_operation(mode) != ATOMIC_CAS ? combine(mode, old, operand)                 \
                  : old == operand                   ? replacement                                 \
                                                     : old;                                        \
        } while (new != old && !__atomic_compare_exchange_n((type *)bytes, &old, new, false,       \
                                                            __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));  \
        *changed = new ^ old;                                                                      \
        return old;                                                                                \
    }

DEFINE_UPDATE(update_16, uint16_t)
DEFINE_UPDATE(update_32, uint32_t)
DEFINE_UPDATE(update_64, uint64_t)

word sim_atomic(SIM_AT, word address, word operand, word replacement)
{
    if (thread->step)
        thread->step->address = address;
    if (address & (site->size - 1))
        fail_misaligned(thread, site, address, UPDATE);
    struct place place = resolve(thread, site, address, site->size, UPDATE);
    unsigned mode = site->detail | (place.space == SPACE_GLOBAL ? IN_CACHE : 0);
    word changed;
    word old =
        (site->size == 2   ? update_16
         : site->size == 4 ? update_32
                           : update_64)(place.storage.bytes, mode, operand, replacement, &changed);
    if (changed) {
        thread->launch->progress++;
        thread->repeated_polls = 0;
    } else {
        note_poll(thread, address);
    }
    if (thread->launch->checked)
        check_update(thread, site, address, &place, changed,
                     mode_operation(mode) != ATOMIC_CAS || old == operand);
    return old;
}

void sim_fence(SIM_AT)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    thread->view[VIEW_FUEL] -= FENCE_FUEL;
    if (thread->launch->checked)
        order_fence(thread, site);
}

void sim_proxy_fence(SIM_AT, word spaces)
{
    (void)site;
    if (thread->launch->checked)
        order_proxy_fence(thread, spaces);
}
