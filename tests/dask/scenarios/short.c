/* Each comment ends with the number of elements that `x` needs where `n` is 8. */
#define EACH for (int i = 0; i < n; i++)

/* A quotient: 4 */
void halved(int n, const float *x, float *y)
{
#pragma tile
    EACH y[i] = x[i / 2];
}

/* A remainder that skips values: 4 */
void cycled(int n, const float *x, float *y)
{
#pragma tile
    EACH y[i] = x[3 * i % 6];
}

/* A remainder in the guard alone: 8 */
void alternate(int n, const float *x, float *y)
{
#pragma tile
    EACH if (i % 2 == 0) y[i] = x[i + 1];
}

/* A subscript from data, with a section: 6 */
void gathered(int n, const float *x, float *y)
{
#pragma tile map(to: x[1:n - 3])
    EACH y[i] = x[(int)y[i] + 5];
}

/* A declaration: 9 */
void declared(int n, const float x[n + 1], float *y)
{
#pragma tile
    EACH y[i] = x[0];
}
