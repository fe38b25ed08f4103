/* test: flags="-latomic" */
/* <stdatomic.h>, and the __atomic and __sync builtins, on objects of each size and in each place. */
#include <stdatomic.h>

#include "check.h"

enum { N = 200 };

struct halves { short low, high; };
struct tally {
    atomic_int count;
    _Atomic long sum;
    _Atomic float real;
    _Atomic double scaled;
    _Atomic unsigned char bytes[3];
    _Atomic(struct halves) halves;
    _Atomic(int *) cursor;
    atomic_flag busy;
    short narrow[2];
    int guarded, largest, cells[N];
    unsigned bits;
};

static void take_part(struct tally *t, int i)
{
    t->count++;
    atomic_fetch_sub_explicit(&t->sum, i, memory_order_relaxed);
    t->real += 0.5f;
    t->scaled *= i % 50 ? 1 : 2;
    t->bytes[i % 3] += 2;
    __sync_fetch_and_add(&t->narrow[1], 3);
    __atomic_or_fetch(&t->bits, 1ul << i % 20, __ATOMIC_ACQ_REL);
    *t->cursor++ = 1;
    struct halves seen = atomic_load(&t->halves), next;
    do
        next = (struct halves){seen.low + 1, seen.high - 1};
    while (!atomic_compare_exchange_weak(&t->halves, &seen, next));
    for (int old = 0, now; old < i && (now = __sync_val_compare_and_swap(&t->largest, old, i)) != old;)
        old = now;
    for (int done = 0; !done;)
        if (!atomic_flag_test_and_set(&t->busy)) {
            t->guarded++, done = 1;
            atomic_flag_clear(&t->busy);
        }
}

static void results(int *word, _Atomic short *narrow, char **pointer)
{
    int expected = 1;
    __atomic_store_n(word, 12, __ATOMIC_RELEASE);
    CHECK(__atomic_fetch_nand(word, 6, __ATOMIC_RELAXED) == 12 && __sync_xor_and_fetch(word, -1) == 4);
    CHECK(!__atomic_compare_exchange_n(word, &expected, 9, 0, 5, 5) && expected == 4);
    CHECK(__sync_bool_compare_and_swap(word, 4, 7) && __sync_lock_test_and_set(word, 8) == 7);
    CHECK((*narrow = 32767) == 32767 && ++*narrow == -32768 && (*narrow /= 2) == -16384);
    CHECK(atomic_exchange(narrow, 3) == -16384 && (*narrow)-- == 3 && *narrow == 2);
    long cells[2], **as_long = (long **)pointer;
    *as_long = cells;
    CHECK(__atomic_add_fetch(as_long, sizeof(long), __ATOMIC_SEQ_CST) == cells + 1);
    atomic_thread_fence(memory_order_seq_cst);
}

int main(void)
{
    static struct tally t = {.scaled = 1};
#pragma omp target data map(t)
    {
        ON_DEVICE(t.cursor = t.cells)
#pragma omp target teams distribute parallel for num_teams(3)
        for (int i = 0; i < N; i++)
            take_part(&t, i);
    }
    struct halves halves = t.halves;
    CHECK(t.count == N && t.sum == -N * (N - 1) / 2 && t.real == N / 2 && t.scaled == 16);
    CHECK(t.bytes[0] == 134 && t.bytes[2] == 132 && t.narrow[0] == 0 && t.narrow[1] == 3 * N);
    CHECK(t.bits == 0xfffff && halves.low == N && halves.high == -N && t.cells[N - 1] == 1);
    CHECK(t.largest == N - 1 && t.guarded == N);
    static const short fixed[] = {3, 5, 7};
    int only_read[] = {10, 20, 30}, seen[3];
#pragma omp target teams distribute parallel for map(to : only_read) map(from : seen)
    for (int i = 0; i < 3; i++)
        seen[i] = __atomic_load_n(&only_read[i], __ATOMIC_RELAXED) +
                  __atomic_load_n(&fixed[i], __ATOMIC_RELAXED);
    CHECK(seen[0] == 13 && seen[1] == 25 && seen[2] == 37);
#pragma omp target
    {
        static int word;
        static _Atomic short narrow;
        static char *pointer;
        results(&word, &narrow, &pointer);
        results(V(&(int){0}), V(&(_Atomic short){0}), V(&(char *){0}));
    }
    return verdict();
}
