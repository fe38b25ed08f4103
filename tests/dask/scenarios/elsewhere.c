/* What surroundings.c names, and its nests do not need. */
int counter;

void other(void)
{
    counter++;
}

#pragma omp declare target
float gain = 2;

float amplified(float x)
{
    return gain * x;
}
#pragma omp end declare target

extern inline float twice(float x)
{
    return 2 * x;
}
