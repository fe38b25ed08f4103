/* A device that can read host memory follows any pointer. */
/* test: devices=host,sim env="OMP2PTX_SIM=pageable" */
#include "expect.h"

#pragma omp requires unified_shared_memory

struct node {
    int value;
    struct node *next;
};

static int visits;
#pragma omp declare target(visits)

static int length(const struct node *list)
{
    visits++;
    return list ? 1 + length(list->next) : 0;
}

int main(void)
{
    struct node *last = calloc(1, sizeof *last), first = {1, last};
    int count = 0;
#pragma omp target map(from: count)
    {
        count = length(&first);
        first.next->value = 42;
    }
    EXPECT(count, 2);
    EXPECT(visits, 3);
    EXPECT(last->value, 42);
    free(last);
    return finish();
}
