/* Structs, unions, bit-fields, arrays and strings, and every way to initialise them. */
#include <stddef.h>
#include <string.h>

#include "check.h"

struct point { int x, y; };
struct shape {
    char name[6];
    struct point corners[2];
    union { int tag; float weight; };
    struct { short low, high; };
};
struct large { double values[40]; char last; };
struct __attribute__((packed)) wire { char kind; long stamp; struct point at; short codes[3]; };
struct flags {
    unsigned a : 3;
    int b : 5;
    _Bool c : 1;
    unsigned : 0;
    unsigned long d : 40;
    unsigned e : 32;
    long f : 20;
};
typedef double __attribute__((aligned(16))) roomy;
typedef float lanes __attribute__((vector_size(16)));
struct with_vector { int before; lanes unused; int after; };

static struct point swapped(struct point p) { return (struct point){p.y, p.x}; }
static int joined(struct point a, struct point b) { return 10 * a.x + b.x; }

__attribute__((noinline)) static struct large doubled(struct large copy)
{
    for (int i = 0; i < COUNT(copy.values); i++)
        copy.values[i] *= 2;
    return copy;
}

static void values(void)
{
    struct point p = {V(1), 2}, q = p, r;
    p = swapped(p);
    CHECK(p.x == 2 && p.y == 1 && swapped(q).x == 2 && (V(1) ? p : q).x == 2 && (r = q).y == 2);
    p = (struct point){p.y, p.x};
    CHECK(p.x == 1 && p.y == 2 && joined(({ r.x = 3; r; }), ({ r.x = 4; r; })) == 34);
    struct large big = {{[39] = V(4)}, 'z'}, twice = doubled(big);
    CHECK(big.values[39] == 4 && twice.values[V(39)] == 8 && !twice.values[V(7)] && twice.last == 'z');
    CHECK(doubled(doubled(big)).values[39] == 16);
    struct { short cells[701]; } huge = {{[700] = V(1)}}, same = huge;
    CHECK(V(&same)->cells[700] == 1 && !same.cells[V(699)] && !same.cells[V(0)]);
    union { float real; unsigned bits; unsigned char bytes[4]; } pun = {V(1.0f)};
    CHECK(pun.bits == 0x3f800000 && pun.bytes[V(3)] == 0x3f);
    struct with_vector holder = {.after = V(5)}, copy = holder;
    CHECK(copy.after == 5 && sizeof holder == 48 && offsetof(struct shape, corners[1].y) == 20);
}

static void alignment(void)
{
    static struct wire wires[2];
    struct wire *wire = &wires[V(1)];
    *wire = (struct wire){1, 0x1122334455667788, {3, 4}, {5, 6, 7}};
    wire->stamp++, wire->codes[V(1)] += 10, wire->at = swapped(wire->at);
    CHECK(wire->stamp == 0x1122334455667789 && wire->codes[1] == 16 && wire->at.x == 4);
    CHECK(sizeof *wire == 23 && __alignof__(wire->stamp) == 1 && _Alignof(roomy) == 16);
    _Alignas(64) char local = 0;
    static _Alignas(32) double numbers[4] = {1, 2, 3, 4};
    CHECK((size_t)V(&local) % 64 == 0 && (size_t)V(&numbers[0]) % 32 == 0);
    roomy *dense = V(&numbers[0]);
    CHECK(dense[1] + dense[2] == 5);
}

static void bit_fields(void)
{
    static struct flags fixed = {9, -3, 2, 0xfffffffffe, 5, -1};
    struct flags f = {V(9), V(-3), V(2), 0xfffffffffe, 5, -1}, *both[] = {&fixed, &f};
    for (int i = 0; i < 2; i++) {
        struct flags *p = V(both[i]);
        CHECK(p->a == 1 && p->b == -3 && p->c == 1 && p->d == 0xfffffffffe && p->f == -1);
        CHECK(p->a - 2 < 0 && p->e - 6 > 0 && (0, p->a) - 2 < 0 && (p->a = 15) - 8 == -1);
        CHECK((p->b = 17) == -15 && p->a++ == 7 && p->a == 0 && (p->d += 3) == 1 && p->b == -15);
    }
}

#define FORMS(storage)                                                                        \
    storage struct shape elided = {"ab", 1, 2, 3, 4, 5, 6, 7};                                \
    CHECK(V(&elided)->corners[1].y == 4 && elided.tag == 5 && elided.high == 7 && !elided.name[5]); \
    storage struct shape named = {.high = 1, .corners[0].y = 2, 3, .weight = 1, .name = {"abcdef"}}; \
    CHECK(V(&named)->corners[1].x == 3 && named.weight == 1 && !named.low && named.name[5] == 'f'); \
    storage struct shape again = {"long", {{1, 2}, {3, 4}}, .name = "a", .corners[1] = {.y = 9}}; \
    CHECK(!V(&again)->name[2] && again.corners[0].y == 2 && !again.corners[1].x);             \
    storage union { long all; char first; } other = {.all = -1, .first = 1};                  \
    CHECK(V(&other)->all == 1);                                                               \
    storage int sparse[] = {[2 ... 4] = 7, 8, [0] = {1}, [9] = 2}, none[3] = {};              \
    CHECK(COUNT(sparse) == 10 && sparse[V(4)] == 7 && sparse[V(5)] == 8 && !sparse[V(1)] && !none[V(2)]); \
    storage short grid[][2][2] = {1, 2, {3}, {{5}, 7}, [2][1][1] = 9};                        \
    CHECK(COUNT(grid) == 3 && grid[V(0)][1][0] == 3 && grid[V(1)][1][0] == 7 && grid[V(2)][1][1] == 9); \
    storage struct point old[] = {{y : 1, x : 2}, (struct point){3, 4}, [2 ... 3].y = 5};     \
    CHECK(old[V(0)].x == 2 && old[V(1)].y == 4 && old[V(3)].y == 5 && !old[V(3)].x);          \
    storage char rows[][4] = {"a", "bcd", {'e'}};                                             \
    storage __WCHAR_TYPE__ wide[] = L"a" "é";                                                 \
    CHECK(rows[V(1)][2] == 'd' && rows[V(2)][0] == 'e' && COUNT(wide) == 3 && wide[V(1)] == 0xe9);

static void automatic_objects(void) { FORMS() }
static void constant_objects(void) { FORMS(const) }
static void static_objects(void) { FORMS(static) }

static void literals(void)
{
    int total = 0;
    for (int i = 0; i < V(3); i++) {
        int *fresh = (int[4]){i};
        total += fresh[0] + fresh[3]++;
    }
    CHECK(total == 3 && sizeof (char[]){1, 2, 3} == 3 && (&(struct point){.y = 2})->y == 2);
    CHECK(sizeof "a\0b" == 4 && "\x41\1011"[V(2)] == '1' && sizeof u"😀" == 6 && U"😀"[V(0)] == 0x1f600);
    CHECK(sizeof u8"é" == 3 && V(1)["xy"] == 'y' && strcmp(__func__, "literals") == 0);
}

#pragma omp declare target
struct node { struct node *next; int value; };
extern struct node second;
struct node ring = {&ring, 1}, first = {&second, 2}, second = {&first, 3};
int table[4] = {10, 20, 30, 40}, *past = table + 4, *before = &table[0] - 1, *inner = &table[2];
long distance = &table[3] - &table[1], as_number = (long)&table[1] + 4;
struct __attribute__((packed)) { char tag; int *pointer; } odd = {1, &table[1]};
struct __attribute__((packed)) { int *pointer; char tag; } short_tail = {&table[3], 1};
const char *const words[] = {"zero", "one" + 1, 0}, *const *last_word = &words[1];
int *anonymous = (int[]){5, 6, 7};
struct point (*const action)(struct point) = swapped;
struct { int count; short items[]; } flexible = {3, {4, 5, 6}};
char mostly_zero[1 << 22] = {1, 2};
#pragma omp end declare target

static void addresses_in_initializers(void)
{
    static struct node own = {&own, 4};
    CHECK(V(&ring)->next->next->value == 1 && first.next->next->value == 2 && V(&own)->next == &own);
    CHECK(past[-1] == 40 && before[1] == 10 && *inner == 30 && distance == 2);
    CHECK(*(int *)as_number == 30 && *odd.pointer == 20 && *short_tail.pointer == 40);
    CHECK(**last_word == 'n' && !words[V(2)] && anonymous[2] == 7 && action((struct point){1, 2}).x == 2);
    CHECK(flexible.items[V(2)] == 6 && mostly_zero[V(1)] == 2 && !mostly_zero[V(4000000)]);
}

int main(void)
{
    ON_DEVICE(values(), alignment(), bit_fields(), literals(), addresses_in_initializers())
    ON_DEVICE(automatic_objects(), constant_objects(), static_objects())
    return verdict();
}
