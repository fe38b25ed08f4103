/* test: devices=sim,cuda */
/* link, indirect, device_type, initialisers that point at other globals, and team variables. */
#include "expect.h"

int linked[3] = {1, 2, 3};
#pragma omp declare target link(linked)

static int pointee = 40;
#pragma omp begin declare target
static int *pointer = &pointee;
static int last_linked(void) { return linked[2]++; }
#pragma omp end declare target

static int twice(int x) { return 2 * x; }
#pragma omp declare target enter(twice) indirect

static void host_only(void) { fopen("", "r"); }
#pragma omp declare target enter(host_only) device_type(host)

#pragma omp declare target
void never_called_on_the_device(void) { host_only(); }
#pragma omp end declare target

static int per_team[4];
#pragma omp groupprivate(per_team)

int main(void)
{
    int result = 0, (*function)(int) = twice, sums[3];
    linked[2] = 5, pointee = 0;
#pragma omp target map(from: result)
    result = function(last_linked()) + *pointer;
    EXPECT(result, 50);
    EXPECT(linked[2], 6);

#pragma omp target teams num_teams(3) map(from: sums)
    {
#pragma omp parallel for
        for (int i = 0; i < 4; i++)
            per_team[i] = omp_get_team_num();
        sums[omp_get_team_num()] = per_team[0] + per_team[3];
    }
    EXPECT(sums[1] + sums[2], 6);

    const omp_alloctrait_t traits[1] = {{omp_atk_alignment, 256}};
    omp_allocator_handle_t aligned;
#pragma omp target uses_allocators(aligned(traits)) map(from: result)
    {
        int *block = omp_calloc(5, sizeof *block, aligned), local = 1;
#pragma omp allocate(local) align(64)
        result = (size_t)block % 256 + block[4] + (size_t)&local % 64 + local;
        omp_free(block, aligned);
    }
    EXPECT(result, 1);
    return finish();
}
