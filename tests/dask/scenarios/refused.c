/* Each comment gives part of the reason, on the line that the refusal names. */
#include <stdlib.h>

float scale;

void two_nests(int n, float *x)
{
    x[0] = 0; /* must be one '#pragma tile' nest */
#pragma tile
    for (int i = 1; i < n; i++)
        x[i] = 1;
}

void global_value(int n, float *x)
{
#pragma tile
    for (int i = 0; i < n; i++)
        x[i] *= scale; /* workers lack the value of 'scale' */
}

void scatter(int n, float *x)
{
#pragma tile collapse(1) map(x[0:n])
    for (int i = 0; i < n; i++)
        x[(int)x[i]] = 0; /* would not keep to their own parts of 'x' */
}

void reduced(int n, float *x)
{
#pragma tile reduction(+: x[0:1]) /* a 'reduction' clause */
    for (int i = 0; i < n; i++)
        x[0] += i;
}

void overlapping(int n, float *x)
{
#pragma tile
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < n / 2; j++)
            x[i * (n / 16) + j] += 1; /* would not keep to their own parts of 'x' */
}

void drawn(int n, float *x)
{
    const float noise = rand(); /* other results from 'rand' */
#pragma tile
    for (int i = 0; i < n; i++)
        x[i] += noise;
}

void fenced(int n, float *x)
{
#pragma tile
    for (int i = 0; i < n; i++) {
        x[i] = 1;
        __sync_synchronize(); /* it cannot be compiled for blocks */
    }
}

void wrapping(int n, float *x)
{
#pragma tile
    for (int i = 0; i < 2; i++)
        for (unsigned char j = 0; j < n + 186; j += 100) /* the counter 'j' may wrap around */
            x[i * 32 + j / 8] += 1;
}

void quotient(int n, float *x)
{
    const double width = n / 40.0;
#pragma tile
    for (int i = 0; i < (int)(n / width); i++) /* declare as an integer before the nest */
        x[i] = 1;
}
