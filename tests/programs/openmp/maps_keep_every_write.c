/* What a region writes comes back, whichever name it wrote through. */
#include "expect.h"

typedef struct {
    int count;
    double *values;
    int fill;
} vector;

static void increment(const double *in, double *out)
{
#pragma omp target data map(tofrom: in[0:8])
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 8; i++)
        out[i] = in[i] + 1;
}

static void through_other_names(void)
{
    static const double table[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    double a[8] = {0}, *alias = a;
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 8; i++)
        alias[i] = a[i] + 1;
    EXPECT(a[3], 1);
    increment(a, a);
    EXPECT(a[3], 2);
#pragma omp target data map(a)
    increment(table, a);
    EXPECT(a[3], 5);
#pragma omp target data map(a)
#pragma omp target teams distribute parallel for default(none) firstprivate(alias)
    for (int i = 0; i < 8; i++)
        alias[i] = 7;
    EXPECT(a[3], 7);
}

static void through_some_members(void)
{
    double storage[8] = {0};
    vector v = {8, storage, 3}, *p = &v;
#pragma omp target data map(to: v.count) map(tofrom: v.values[0:8])
#pragma omp target teams distribute parallel for
    for (int i = 0; i < v.count; i++)
        v.values[i] = 1;
    EXPECT(storage[7], 1);

#pragma omp target enter data map(to: p->count, p->values[0:8])
#pragma omp target teams distribute parallel for
    for (int i = 0; i < p->count; i++)
        p->values[i]++;
#pragma omp target exit data map(from: p->count, p->values[0:8])
    EXPECT(storage[7], 2);
    EXPECT(omp_target_is_present(p, omp_get_default_device()), omp_get_num_devices() == 0);

#pragma omp target teams distribute parallel for map(to: v.count) map(tofrom: v.values[0:8])
    for (int i = 0; i < v.count; i++)
        v.values[i] = v.fill;
    EXPECT(storage[7], 3);
    EXPECT(v.values == storage, 1);
}

static void fill(vector *v)
{
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 8; i++)
        if (v)
            v->values[i] = v->fill;
}

static void through_a_pointer_to_a_struct(void)
{
    double storage[8] = {0};
    vector v = {8, storage, 3}, *p = &v;
    fill(NULL);
#pragma omp target data map(p->values[0:8])
    {
        fill(p);
        v.fill = 4;
#pragma omp target teams distribute parallel for map(p->values[0:8])
        for (int i = 0; i < p->count; i++)
            p->values[i] += p->fill;
    }
    EXPECT(storage[7], 7);

#pragma omp target enter data map(to: p->values[0:8])
#pragma omp target map(to: p[0:1])
    p->values[0] = 1;
#pragma omp target enter data map(to: p[0:1])
#pragma omp target
    p->values[1] = 2;
#pragma omp target exit data map(from: p->values[0:8]) map(release: p[0:1])
    EXPECT(storage[0] + storage[1], 3);

    int device = omp_get_default_device(), host = omp_get_initial_device();
    vector *remote = omp_target_alloc(sizeof v, device);
    v.values = omp_target_alloc(sizeof storage, device);
    omp_target_memcpy(remote, &v, sizeof v, 0, 0, device, host);
    fill(remote);
    omp_target_memcpy(storage, v.values, sizeof storage, 0, 0, host, device);
    EXPECT(storage[7], 4);
    omp_target_free(v.values, device);
    omp_target_free(remote, device);
}

int main(void)
{
    through_other_names();
    through_some_members();
    through_a_pointer_to_a_struct();
    return finish();
}
