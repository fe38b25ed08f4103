/* Each form of `atomic`, on types with and without an instruction of their own, and locks. */
#include "expect.h"

enum { N = 600 };

int main(void)
{
    struct { unsigned count : 12, other : 4; } packed = {0, 9};
    int tickets[N] = {0}, next = 0, late = 0, flipped = 1, winner = -1, wins = 0, largest = -1;
    unsigned char bytes[2] = {0, 0};
    short halves = 0;
    unsigned long long doubled = 1;
    float single = 0;
    double down = 0, least = 1e9, mixed = 0;
    long swapped = -1, swap_total = 0, seen = 0;
#pragma omp target teams distribute parallel for num_teams(3) defaultmap(tofrom: scalar)
    for (int i = 0; i < N; i++) {
        int mine, won, own = 0;
        long old;
#pragma omp atomic capture
        mine = next++;
#pragma omp atomic
        tickets[mine]++;
#pragma omp atomic capture seq_cst
        { late = 2 + late; mine = late; }
#pragma omp atomic
        seen += mine;
#pragma omp atomic
        flipped = 3 - flipped;
#pragma omp atomic
        bytes[i % 2] += 3;
#pragma omp atomic
        --halves;
#pragma omp atomic
        packed.count += 2;
        if (i < 50) {
#pragma omp atomic
            doubled <<= 1;
        }
#pragma omp atomic
        single += 0.5;
#pragma omp atomic update relaxed
        down -= 2;
#pragma omp atomic
        mixed = mixed + (i & 1);
#pragma omp atomic capture
        { old = swapped; swapped = i; }
#pragma omp atomic
        swap_total += old;
#pragma omp atomic compare
        if (largest < i) { largest = i; }
#pragma omp atomic compare
        least = least > i + 0.5 ? i + 0.5 : least;
#pragma omp atomic compare capture
        { won = winner == -1; if (won) { winner = i; } }
#pragma omp atomic
        own += won;
#pragma omp atomic
        wins += own;
    }
    for (int i = 0; i < N; i++)
        EXPECT(tickets[i], 1);
    EXPECT(seen, N * (N + 1));
    EXPECT(flipped, 1);
    EXPECT(bytes[0] + bytes[1], 2 * (3 * N / 2 % 256));
    EXPECT(halves, -N);
    EXPECT(packed.count + packed.other, 2 * N + 9);
    EXPECT(doubled, 1ULL << 50);
    EXPECT(single, N / 2);
    EXPECT(down, -2 * N);
    EXPECT(mixed, N / 2);
    EXPECT(swap_total + swapped, N * (N - 1) / 2 - 1);
    EXPECT(largest, N - 1);
    EXPECT(least, 0.5);
    EXPECT(wins, 1);

    int guarded = 0, named = 0, nested = 0, unmapped = 0, copied = 0;
#pragma omp target parallel num_threads(40) map(tofrom: guarded, named, nested)
    {
        static omp_lock_t lock;
        static omp_nest_lock_t deep;
#pragma omp single
        omp_init_lock(&lock), omp_init_nest_lock(&deep);
        omp_set_lock(&lock);
        guarded++;
        omp_unset_lock(&lock);
        omp_set_nest_lock(&deep);
        nested += omp_test_nest_lock(&deep);
        omp_unset_nest_lock(&deep), omp_unset_nest_lock(&deep);
#pragma omp critical(outer)
#pragma omp critical(inner)
        named++;
    }
    EXPECT(guarded, 40);
    EXPECT(named, 40);
    EXPECT(nested, 80);

    /* A firstprivate scalar is one variable for the whole region. */
#pragma omp target teams distribute parallel for num_teams(3) map(tofrom: copied)
    for (int i = 0; i < N; i++) {
        int mine;
#pragma omp atomic capture
        mine = ++unmapped;
        if (mine == N)
            copied = 1;
    }
    EXPECT(copied, 1);
    return finish();
}
