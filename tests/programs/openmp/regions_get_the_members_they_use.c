/* Structs that clauses list in part, or only through what their pointers point to. */
#include "expect.h"

struct grid {
    int n;
    double step;
};

struct state {
    struct grid grid;
    unsigned periodic : 1, order : 11;
    union {
        struct {
            double low, high;
        };
        double range[2];
    };
    int calls, untouched;
    double *u;
};

static void nested_anonymous_and_narrow(void)
{
    double u[4] = {0};
    struct state s = {{4, 0.5}, 1, 700, {{2, 3}}, .u = u};
#pragma omp target teams distribute parallel for map(to: s.grid.n, s.low) map(s.u[0:4])
    for (int i = 0; i < s.grid.n; i++)
        s.u[i] = s.grid.step + s.periodic + s.order + s.low * s.high;
    EXPECT(u[3], 707.5);
#pragma omp target map(to: s.grid.n)
    s.grid.step = s.order = ++s.grid.n;
    EXPECT(s.grid.step, 5);
    EXPECT(s.order, 5);
    EXPECT(s.periodic, 1);
}

static void present_in_part(int is_wanted)
{
    struct state s = {{4}};
    int total;
#pragma omp target data map(to: s.grid.n)
#pragma omp target map(to: s.grid.n) map(from: total)
    total = is_wanted ? s.grid.step + s.order : s.grid.n;
    EXPECT(total, 4);
}

struct vector {
    int n;
    double *x;
};
#pragma omp declare mapper(struct vector v) map(v, v.x[0:v.n])

static void nested_with_a_mapper(void)
{
    double x[2] = {0};
    struct {
        struct {
            int k;
            struct vector v;
        } inner;
    } s = {{1, {2, x}}};
#pragma omp target data map(x)
#pragma omp target map(to: s.inner.k)
    {
        struct vector *v = &s.inner.v;
        v->x[s.inner.k] = 5;
    }
    EXPECT(x[1], 5);
}

static void changed_through_an_alias(void)
{
    double u[4] = {0};
    struct state s = {.u = u}, *p = &s;
    int *calls = &s.calls;
#pragma omp target map(p->u[0:4])
    p->u[0] = *calls = 3;
    EXPECT(s.calls, 3);
}

static void reached_through_pointers(void)
{
    double u[2][4] = {0};
    struct state all[2] = {{{4, 1}, .u = u[0]}, {{3, 2}, .u = u[1]}}, *p = all;
    for (int k = 0; k < 2; k++) {
#pragma omp target teams distribute parallel for map(p[k].u[0:4])
        for (int i = 0; i < p[k].grid.n; i++)
            p[k].u[i] = p[k].grid.step * p->grid.step;
    }
    EXPECT(u[0][3] + u[1][2] + u[1][3], 3);
    struct {
        struct state *state;
    } solver = {all + 1}, *top = &solver;
#pragma omp target map(top->state->u[0:4])
    top->state->u[3] = top->state->grid.n;
    EXPECT(u[1][3], 3);
}

static void fill(double *u, double value) { u[0] = value; }

static void followed_by_way_of_others(struct state *p, double *u)
{
#pragma omp target data map(u[0:4])
    {
#pragma omp target
        {
            double *own = p->u;
            own[1] = 1;
        }
#pragma omp target
        fill(p->u, 2);
    }
    EXPECT(u[0] + u[1], 3);
}

static void pointers_that_move(void)
{
    double u[3] = {1, 2, 4}, sum = 0;
    struct state all[3], *p = all + 3, one = {.u = u};
#pragma omp target map(u, sum) map(alloc: all)
    {
        for (int k = 0; k < 3; k++)
            all[k].u = u + k;
        while (p != all)
            --p, sum += p->u[0];
    }
    EXPECT(sum, 7);
    p = &one;
#pragma omp target map(u, sum)
    for (; p; p = 0)
        sum += p->u[1];
    EXPECT(sum, 9);
}

static void pointers_that_move_in_two_loops(void)
{
    double u[2] = {0};
    struct state all[2], *first = all, *p = all;
#pragma omp target data map(u) map(alloc: all)
    {
#pragma omp target
        all[0].u = u, all[1].u = u + 1;
#pragma omp target
        {
#pragma omp parallel for
            for (int k = 0; k < 2; k++) {
                p = first + 1;
                p->u[-k] += 1;
            }
#pragma omp parallel for
            for (int k = 0; k < 2; k++) {
                p = first;
                p->u[k] *= 3;
            }
        }
        EXPECT(omp_target_is_present(all, omp_get_default_device()), 1);
    }
    EXPECT(u[0] + u[1], 6);
}

static void set_on_the_device(void)
{
    double a[1] = {0}, b[1] = {0};
    struct state s = {.u = a};
#pragma omp target data map(to: s) map(a, b)
    {
#pragma omp target
        s.u = b;
#pragma omp target
        s.u[0] = 1;
    }
    EXPECT(a[0], 0);
    EXPECT(b[0], 1);
}

static void slowly(struct state *s)
{
    for (int k = 0; k < 300000; k++)
        s->u[k % 4] = s->u[(k + 1) % 4] / 2 + 1;
}

static void changed_by_the_host_meanwhile(void)
{
    double u[4] = {0}, end = omp_get_wtime() + 0.3;
    struct state s = {.u = u}, *p = &s;
    int stores = 0;
#pragma omp target nowait map(p->u[0:4])
    slowly(p);
    for (; omp_get_wtime() < end; stores++)
        __atomic_fetch_add(&s.untouched, 1, __ATOMIC_RELAXED);
#pragma omp taskwait
    EXPECT(s.untouched, stores);
    EXPECT(u[0], 2);
}

int main(void)
{
    double u[4] = {0};
    nested_anonymous_and_narrow();
    present_in_part(0);
    nested_with_a_mapper();
    changed_through_an_alias();
    reached_through_pointers();
    followed_by_way_of_others(&(struct state){.u = u}, u);
    pointers_that_move();
    pointers_that_move_in_two_loops();
    set_on_the_device();
    changed_by_the_host_meanwhile();
    return finish();
}
