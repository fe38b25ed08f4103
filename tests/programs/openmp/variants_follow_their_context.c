/* metadirective, declare variant and dispatch choose for the device and for the host apart. */
#include "expect.h"

static int on_gpu(void) { return 1; }
static int in_parallel(void) { return 2; }
#pragma omp declare variant(on_gpu) match(device = {kind(gpu)})
#pragma omp declare variant(in_parallel) match(construct = {parallel}, device = {kind(host)})
static int place(void) { return 0; }

int architecture(void) { return 10; }
#pragma omp begin declare variant match(device = {arch(nvptx64)})
int architecture(void) { return 20; }
#pragma omp end declare variant

static void set_on_device(int *cell)
{
#pragma omp target is_device_ptr(cell)
    *cell = 2;
}
#pragma omp declare variant(set_on_device) match(construct = {dispatch}) adjust_args(need_device_ptr: cell)
static void set(int *cell) { *cell = 1; }

int main(void)
{
    int offloaded = 0, chosen = 0, built_for = 0, threads = 0, host_choice = 0;
#pragma omp target map(from: offloaded, chosen, built_for, threads)
    {
        offloaded = !omp_is_initial_device(), chosen = place(), built_for = architecture();
#pragma omp assume no_openmp_routines
        threads = 0;
#pragma omp metadirective when(device = {kind(nohost)}: parallel num_threads(3) reduction(+: threads)) \
    otherwise(nothing)
        threads++;
    }
    EXPECT(chosen, offloaded);
    EXPECT(built_for, offloaded ? 20 : 10);
    EXPECT(threads, offloaded ? 3 : 1);
#pragma omp parallel num_threads(1)
    host_choice = place();
    EXPECT(host_choice + place(), 2);

    for (int large = 0; large < 2; large++) {
        int where[4];
#pragma omp metadirective when(user = {condition(large)}: target teams loop map(from: where)) \
    default(parallel for)
        for (int i = 0; i < 4; i++)
            where[i] = architecture();
        EXPECT(where[3], large && offloaded ? 20 : 10);

        int cell = 0;
#pragma omp target data map(to: cell)
        {
#pragma omp dispatch novariants(!large)
            set(&cell);
#pragma omp target update from(cell) if(large)
        }
        EXPECT(cell, 1 + large);
    }
    return finish();
}
