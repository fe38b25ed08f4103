/* A computed float that is stored in pieces, or in part, keeps its bits. */
#include <stdio.h>
#include <string.h>

struct __attribute__((packed)) record { char tag; float single; double twice; };

int main(void)
{
    struct record got = {0};
    unsigned low = 0, seed = 77;
    unsigned short half_word = 0;
#pragma omp target map(tofrom: got, low, half_word)
    {
        union { double value; unsigned words[2]; } wide = {seed / 3.0};
        union { float value; unsigned short halves[2]; } narrow = {seed / 3.0f};
        got.single = narrow.value, got.twice = wide.value;
        low = wide.words[0], half_word = narrow.halves[0];
    }
    float single = seed / 3.0f;
    double twice = seed / 3.0;
    if (got.single != single || got.twice != twice || memcmp(&low, &twice, sizeof low) ||
        memcmp(&half_word, &single, sizeof half_word)) {
        printf("got %a %a %x %x\n", got.single, got.twice, low, half_word);
        return 1;
    }
    puts("ok");
    return 0;
}
