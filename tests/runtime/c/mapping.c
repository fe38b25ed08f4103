#include "shim.h"

#include <sys/mman.h>

KERNEL(increment)
{
    for (int i = 0; i < PARAMETER(int, 1); i++)
        PARAMETER(int *, 0)[i]++;
    return 0;
}

KERNEL(report_pointer)
{
    *PARAMETER(void **, 0) = PARAMETER(void *, 1);
    return 0;
}

static void *as_argument(void *pointer)
{
    void *seen = &seen;
    TARGET(report_pointer, MAPS(WHOLE(FROM, seen)), ARGUMENTS(MAPPED(&seen, 0), POINTER(pointer)));
    return seen;
}

SCENARIO(data_moves_only_at_first_and_last_reference)
{
    int x = 1, one = 1;
    ENTER(WHOLE(TO, x));
    x = 50;
    TARGET(increment, MAPS(WHOLE(TOFROM, x)), ARGUMENTS(MAPPED(&x, 0), VALUE(one)));
    CHECK(x == 50 && ON_DEVICE(x) == 2);
    EXIT(WHOLE(FROM, x));
    CHECK(x == 2 && !IS_PRESENT(x));
}

SCENARIO(count_moves_once_for_a_construct)
{
    int a[4] = {1, 2, 3, 4};
    ENTER(WHOLE(ALLOC, a), SECTION(TO, a, 1, 2), WHOLE(ALLOC, a));
    CHECK(ON_DEVICE(a[1]) == 2 && ON_DEVICE(a[0]) != 1);
    ENTER(WHOLE(TO, a));
    ON_DEVICE(a[1]) = 20;
    EXIT(WHOLE(ALLOC, a), WHOLE(FROM, a));
    CHECK(IS_PRESENT(a) && a[1] == 2);
    EXIT(SECTION(FROM, a, 1, 1), WHOLE(ALLOC, a));
    CHECK(!IS_PRESENT(a) && a[0] == 1 && a[1] == 20);
}

SCENARIO(always_copies_and_delete_removes)
{
    int x = 1, one = 1;
    ENTER(WHOLE(TO, x));
    ENTER(WHOLE(TO, x));
    x = 10;
    TARGET(increment, MAPS(WHOLE(ALWAYS | TOFROM, x)), ARGUMENTS(MAPPED(&x, 0), VALUE(one)));
    CHECK(x == 11);
    ON_DEVICE(x) = 12;
    EXIT(WHOLE(DELETE, x));
    CHECK(!IS_PRESENT(x) && x == 11);
}

SCENARIO(target_data_keeps_its_items_until_the_end)
{
    int a[40], n = 40;
    struct omp2ptx_construct data = construct(HERE, OMP2PTX_DATA, NOTHING);
    for (int i = n - 1; i >= 0; i--) {
        a[i] = i;
        *(struct omp2ptx_map *)__omp2ptx_append(&data.maps, sizeof(struct omp2ptx_map)) =
            (struct omp2ptx_map){"a", &a[i], sizeof *a, a, .container = a, .flags = TOFROM};
    }
    __omp2ptx_run(&data);
    CHECK(fake_counters.copies == 1);
    TARGET(increment, NOTHING, ARGUMENTS(POINTER(a), VALUE(n)));
    CHECK(a[39] == 39 && __omp2ptx_translate(0, a + 1) == &ON_DEVICE(a[1]));
    __omp2ptx_end_data(&data);
    CHECK(a[0] == 1 && a[39] == 40 && !IS_PRESENT(a));
}

SCENARIO(absent_data_is_ignored_by_exit_and_update)
{
    int x = 1, *none = NULL;
    EXIT(WHOLE(FROM, x));
    UPDATE(WHOLE(FROM, x));
    ENTER(POINTEE(TO, none, 0, 100));
    CHECK(x == 1 && fake_counters.copies == 0 && fake_counters.allocations == 0);
}

SCENARIO(empty_section_deletes_what_it_points_into)
{
    int a[4] = {0};
    ENTER(WHOLE(TO, a));
    ENTER(SECTION(TO, a, 0, 0));
    EXIT(SECTION(ALLOC, a, 0, 0));
    CHECK(IS_PRESENT(a));
    EXIT(SECTION(DELETE, a, 0, 0));
    CHECK(!IS_PRESENT(a));
}

SCENARIO(members_share_an_allocation_and_gaps_stay)
{
    struct { int a, gap, b; } s = {1, 2, 3};
    ENTER(MEMBER(TO, s, b), MEMBER(TO, s, a));
    CHECK(&ON_DEVICE(s.b) == &ON_DEVICE(s.a) + 2 && ON_DEVICE(s.b) == 3);
    ON_DEVICE(s.a) = 10;
    EXIT(MEMBER(FROM, s, a), MEMBER(FROM, s, b));
    CHECK(s.a == 10 && s.gap == 2 && s.b == 3 && !IS_PRESENT(s));
}

SCENARIO(implicit_map_uses_the_part_that_is_mapped)
{
    int a[8] = {0};
    void *seen;
    ENTER(SECTION(TO, a, 2, 3));
    TARGET(report_pointer, MAPS(WHOLE(FROM, seen), WHOLE(IMPLICIT | ALWAYS | TOFROM, a)),
           ARGUMENTS(MAPPED(&seen, 0), MAPPED(a, 1)));
    CHECK((int *)seen + 2 == &ON_DEVICE(a[2]) && !IS_PRESENT(a[0]) && a[0] == 0 && a[7] == 0);
    EXIT(SECTION(ALLOC, a, 2, 3));
    CHECK(!IS_PRESENT(a[2]));
}

SCENARIO(pointers_translate_inside_at_the_base_and_just_past)
{
    int a[32];
    ENTER(SECTION(ALLOC, a, 10, 10));
    int *device = &ON_DEVICE(a[10]);
    CHECK(as_argument(a + 15) == device + 5);
    CHECK(as_argument(a + 20) == device + 10);
    CHECK(as_argument(a) == device - 10);
    CHECK(as_argument(a + 25) == a + 25 && as_argument(NULL) == NULL);
}

SCENARIO(pointers_translate_between_a_section_and_its_base)
{
    int a[64], *late = a + 60;
    ENTER(SECTION(ALLOC, a, 10, 5), SECTION(ALLOC, a, 20, 5), SECTION(ALLOC, late, -20, 5));
    CHECK(as_argument(a + 3) == &ON_DEVICE(a[10]) - 7);
    CHECK(as_argument(a + 18) == &ON_DEVICE(a[20]) - 2);
    CHECK(as_argument(a + 50) == &ON_DEVICE(a[40]) + 10);
    CHECK(as_argument(a + 30) == a + 30 && as_argument(a + 61) == a + 61);
}

SCENARIO(device_addresses_keep_the_alignment)
{
    static _Alignas(4096) char page[8192];
    ENTER(SECTION(ALLOC, page, 5, 10));
    CHECK((uintptr_t)&ON_DEVICE(page[5]) % 16 == 5);
    ENTER({"page", page + 4100, 100, page, .alignment = 4096});
    CHECK((uintptr_t)&ON_DEVICE(page[4100]) % 4096 == 4);
}

SCENARIO(strided_updates_touch_only_their_pieces)
{
    int a[30] = {0};
    ENTER(WHOLE(TO, a));
    for (int i = 0; i < 30; i++)
        a[i] = i;
    UPDATE({"a", a + 1, sizeof *a, a, .count = 10, .stride = 3 * sizeof *a, .flags = TO});
    for (int i = 0; i < 30; i++)
        CHECK(ON_DEVICE(a[i]) == (i % 3 == 1 ? i : 0));
    UPDATE({"a", a, 2 * sizeof *a, a, .count = 10, .stride = 3 * sizeof *a, .flags = FROM});
    for (int i = 0; i < 30; i++)
        CHECK(a[i] == (i % 3 == 0 ? 0 : i));
    CHECK(fake_counters.copies == 3);
}

struct vector {
    double *values;
    int length;
    double *spare;
    int marker;
};

SCENARIO(attached_pointers_keep_each_sides_value)
{
    double values[4] = {1, 2, 3, 4};
    struct vector v = {values, 4, NULL, 0};
    ENTER(POINTEE(TO, v.values, 1, 3), WHOLE(TO, v));
    CHECK(ON_DEVICE(v).values + 1 == &ON_DEVICE(values[1]));
    v.length = 3;
    UPDATE(WHOLE(TO, v));
    CHECK(ON_DEVICE(v).length == 3 && ON_DEVICE(v).values + 1 == &ON_DEVICE(values[1]));
    ON_DEVICE(v).length = 2;
    EXIT(WHOLE(FROM, v), POINTEE(FROM, v.values, 1, 3));
    CHECK(v.length == 2 && v.values == values);
}

SCENARIO(pointers_attach_later_and_through_empty_sections)
{
    double first[2], second[2];
    struct vector v = {first, 2, second, 0};
    ENTER(WHOLE(TO, v), WHOLE(ALLOC, second));
    ENTER(POINTEE(ALLOC, v.values, 0, 2));
    ENTER(POINTEE(ALLOC, v.spare, 0, 0));
    CHECK(ON_DEVICE(v).values == ON_DEVICE(first) && ON_DEVICE(v).spare == ON_DEVICE(second));
    ON_DEVICE(v).values = NULL;
    ENTER(POINTEE(ALLOC, v.values, 0, 2));
    CHECK(ON_DEVICE(v).values == NULL);
}

SCENARIO(many_attached_pointers_take_few_copies)
{
    enum { COUNT = 100000 };
    static struct vector vectors[COUNT];
    static double values[2 * COUNT];
    struct omp2ptx_list maps = MAPS(WHOLE(TO, vectors));
    for (int i = COUNT - 1; i >= 0; i--) {
        vectors[i] = (struct vector){values + 2 * i, 1, values + 2 * i + 1, i};
        *(struct omp2ptx_map *)__omp2ptx_append(&maps, sizeof(struct omp2ptx_map)) =
            (struct omp2ptx_map)POINTEE(ALLOC, vectors[i].values, 0, 1);
        *(struct omp2ptx_map *)__omp2ptx_append(&maps, sizeof(struct omp2ptx_map)) =
            (struct omp2ptx_map)POINTEE(ALLOC, vectors[i].spare, 0, 1);
    }
    run(HERE, OMP2PTX_ENTER_DATA, maps);
    for (int i = 0; i < COUNT; i++) {
        CHECK(ON_DEVICE(vectors[i]).spare == &ON_DEVICE(values[2 * i + 1]));
        ON_DEVICE(vectors[i]).marker++;
    }
    EXIT(WHOLE(FROM, vectors));
    for (int i = 0; i < COUNT; i++)
        CHECK(vectors[i].values == values + 2 * i && vectors[i].marker == i + 1);
    CHECK(fake_counters.copies < 200);
}

SCENARIO(row_table_is_filled_in_one_copy)
{
    int cells[50][3], *rows[50];
    struct omp2ptx_list maps = MAPS(WHOLE(ALLOC, rows));
    for (int i = 0; i < 50; i++) {
        rows[i] = cells[i];
        *(struct omp2ptx_map *)__omp2ptx_append(&maps, sizeof(struct omp2ptx_map)) =
            (struct omp2ptx_map)POINTEE(ALLOC, rows[i], 0, 3);
    }
    run(HERE, OMP2PTX_ENTER_DATA, maps);
    for (int i = 0; i < 50; i++)
        CHECK(ON_DEVICE(rows[i]) == ON_DEVICE(cells[i]));
    CHECK(fake_counters.copies == 1);
}

SCENARIO(table_survives_random_entries_and_exits)
{
    enum { COUNT = 5000 };
    static int cells[COUNT], references[COUNT];
    srand(1);
    for (int step = 0; step < 200000; step++) {
        int i = rand() % COUNT;
        CHECK(IS_PRESENT(cells[i]) == (references[i] > 0));
        if (rand() % 5 < 2) {
            ENTER(WHOLE(ALLOC, cells[i]));
            references[i]++;
        } else {
            EXIT(WHOLE(ALLOC, cells[i]));
            references[i] -= references[i] > 0;
        }
    }
}

SCENARIO(sections_may_exceed_four_gibibytes)
{
    size_t size = (4UL << 30) + 4096;
    char *huge = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(huge != MAP_FAILED);
    ENTER(SECTION(ALLOC, huge, 0, size));
    huge[size - 1] = 7;
    UPDATE(SECTION(TO, huge, size - 1, 1));
    CHECK((&ON_DEVICE(huge[0]))[size - 1] == 7);
}

SCENARIO(constants_may_be_mapped_both_ways)
{
    static const int small[4] = {1}, large[100000] = {2};
    int *p = (int *)small, *q = (int *)large, zero = 0;
    TARGET(increment, MAPS(SECTION(TOFROM, p, 0, 4), SECTION(TOFROM, q, 0, 100000)),
           ARGUMENTS(MAPPED(p, 0), VALUE(zero)));
    CHECK(p[0] == 1 && q[0] == 2);
}

SCENARIO(large_arrays_go_and_return_in_one_copy_each)
{
    int n = 1 << 20, *a = calloc(n, sizeof *a);
    TARGET(increment, MAPS(SECTION(TOFROM, a, 0, n)), ARGUMENTS(MAPPED(a, 0), VALUE(n)));
    CHECK(a[0] == 1 && a[n - 1] == 1 && fake_counters.copies == 2);
    free(a);
}

KERNEL(add_first)
{
    *PARAMETER(int *, 0) += PARAMETER(int *, 1)[0] + PARAMETER(int *, 2)[0]++;
    return 0;
}

SCENARIO(repeated_region_waits_once_and_allocates_nothing)
{
    int sum = 0, resident[4] = {1}, private[4] = {10};
    ENTER(WHOLE(TO, resident));
    for (int i = 0; i < 100; i++) {
        long waits = fake_counters.waits;
        TARGET(add_first, MAPS(WHOLE(TOFROM, sum), WHOLE(TOFROM, resident)),
               ARGUMENTS(MAPPED(&sum, 0), MAPPED(resident, 1), PRIVATE_COPY(private)));
        CHECK(fake_counters.waits == waits + 1);
    }
    CHECK(sum == 1100 && private[0] == 10 && fake_counters.allocations == 3);
}

PROGRAM(without_the_pool_each_item_has_its_exact_size)
{
    char a[300], b[5];
    ENTER(WHOLE(TO, a));
    CHECK(fake_counters.bytes_in_use == sizeof a + (uintptr_t)a % 16);
    EXIT(WHOLE(FROM, a));
    TARGET(nothing, MAPS(WHOLE(TO, a), WHOLE(TO, b)), NOTHING);
    CHECK(fake_counters.allocations == 3 && fake_counters.bytes_in_use == 0);
}

KERNEL(nothing)
{
    return 0;
}

PROGRAM(pool_is_emptied_before_memory_runs_out)
{
    static char a[4 << 20], b[18 << 20];
    ENTER(WHOLE(ALLOC, a));
    EXIT(WHOLE(ALLOC, a));
    CHECK(fake_counters.bytes_in_use == sizeof a);
    ENTER(WHOLE(ALLOC, b));
    CHECK(IS_PRESENT(b) && fake_counters.bytes_in_use == sizeof b);
}
