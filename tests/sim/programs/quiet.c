/* Correct code that touches memory that nothing wrote. The simulator's checks must stay quiet. */
#include <stdio.h>
#include <string.h>

enum { N = 100 };

struct padded {
    char tag;
    double value;
    short count;
};

struct flags {
    unsigned low : 3, wide : 9, set : 1;
};

int main(int argc, char **argv)
{
    struct padded scratch[N], copies[N];
    struct flags flags[N];
    int sparse[N], picked[N], partly[N], wrong = 0;
    char names[N][12], small[3];

#pragma omp target data map(alloc: scratch, sparse) map(from: flags, partly, small)
    {
#pragma omp target teams distribute parallel for
        for (int i = 0; i < N; i++) {
            flags[i].wide = i;
            flags[i].low = 1;
            scratch[i].tag = 'a';
            scratch[i].value = i;
            scratch[i].count = 2;
            if (i % 2 == argc)
                sparse[i] = partly[i] = i;
            if (i == 0)
                small[1] = 0;
        }
#pragma omp target teams distribute parallel for map(from: copies, picked, names)
        for (int i = 0; i < N; i++) {
            copies[i] = scratch[i];
            int speculated = sparse[i] * 3;
            picked[i] = i % 2 == argc ? speculated : -1;
            if (flags[i].wide > 49)
                flags[i].low++;
            flags[i].wide ^= 256;
            char name[12];
            name[0] = 'x';
            name[argc] = 0;
            memcpy(names[i], name, sizeof name);
#pragma omp atomic
            small[1]++;
        }
    }

    for (int i = 0; i < N; i++) {
        wrong += copies[i].tag != 'a' || copies[i].value != i || copies[i].count != 2;
        wrong += picked[i] != (i % 2 ? 3 * i : -1) || (i % 2 && partly[i] != i);
        wrong += flags[i].low != 1 + (i > 49) || flags[i].wide != 256 + i || strcmp(names[i], "x");
    }
    puts(wrong || small[1] != N || !argv ? "wrong" : "ok");
    return 0;
}
