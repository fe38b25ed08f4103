/* test: flags="-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -w" */
/* <string.h>, <ctype.h>, <stdlib.h> and formatted output, through glibc's fortified headers. */
#include <ctype.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

static int ascending(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static void strings(void)
{
    char text[24];
    const char *hello = V(&"hello, world"[0]);
    CHECK(strlen(hello) == 12 && strnlen(hello, 3) == 3 && strcmp(hello, "help") < 0);
    CHECK(strcmp("\xe9", hello) > 0 && !strncmp(hello, "help", 3) && memcmp(hello, "hf", 2) < 0);
    CHECK(!strcmp(strncat(strcat(strcpy(text, hello), "!"), "?..", 1), "hello, world!?"));
    CHECK(strncpy(text, "ab", 5)[4] == 0 && text[5] == ',' && strchr(hello, 0) == hello + 12);
    CHECK(strrchr(hello, 'o') == hello + 8 && strstr(hello, "wor") == hello + 7 && !strstr(hello, "x"));
    CHECK(strspn(hello, "leh") == 4 && strcspn(hello, " ") == 6 && *strpbrk(hello, "w,") == ',');
    CHECK(memchr(hello, 'w', 12) == hello + 7 && !memchr(hello, 'w', 7));
    strcpy(text, hello);
    CHECK(!strcmp(memmove(text + 1, text, 4), "hell, world") && !strncmp(memmove(text, text + 1, 4), "helll", 5));
    for (int offset = 0; offset < V(2); offset++) {
        char *a = calloc(100, 1), *b = malloc(50);
        b = realloc(memset(b, 7, 50), 100);
        memset(b + 48 + offset, 0x85, V(48));
        memcpy(a + offset, b, V(96));
        CHECK(a[47] == 7 && a[95] == (char)0x85 && a[97] == 0);
        free(a), free(b);
    }
    int numbers[] = {5, -2, 9, 0, 5, 3, 1}, key = 3;
    qsort(numbers, COUNT(numbers), sizeof(int), ascending);
    CHECK(!memcmp(numbers, (int[]){-2, 0, 1, 3, 5, 5, 9}, sizeof numbers));
    CHECK(bsearch(&key, numbers, COUNT(numbers), sizeof(int), ascending) == numbers + 3);
    div_t parts = div(V(-7), 2);
    CHECK(parts.quot == -3 && parts.rem == -1 && ldiv(V(1l << 40), 3).rem == 1 && labs(V(-4l)) == 4);
    CHECK(atoi(" -12x") == -12 && atol("+9000000000") == 9000000000);
}

static int classes(int c)
{
    int tests[] = {isalnum(c), isalpha(c), isblank(c), iscntrl(c), isdigit(c), isgraph(c), islower(c),
                   isprint(c), ispunct(c), isspace(c), isupper(c), isxdigit(c), (isalpha)(c)};
    int all = 0;
    for (int i = 0; i < COUNT(tests); i++)
        all = 2 * all + !!tests[i];
    return all ^ tolower(c) * 8192 ^ toupper((unsigned char)c) << 22;
}

static const char real_formats[][12] = {"%f", "%.0f", "%#.0f", "%+012.3f", "%-14.1e|", "%.0E", "%g", "%.0g",
                                        "%#.3g", "% .17G", "%a", "%.1A", "%020.0a", "%.30e", "%8F"};
static const double reals[] = {0, -0.0, 0.5, 1.5, 2.5, 0.05, 9.9996, 999999.5, 1e-4, 9.99999e-5, 123456789, 0.1,
                               -1.0 / 3, 1e22, DBL_MAX, DBL_MIN, DBL_TRUE_MIN, -INFINITY, NAN};
static const char integer_formats[][12] = {"%ld", "%+5d", "%-6hd|", "%hhu", "%#lx", "%#o", "%#.0o", "%.0d",
                                           "%08.3d", "%#08X", "% 05lli", "%zu", "%p"};
static const long integers[] = {0, 7, -1, 70000, LONG_MIN};

enum { REALS = COUNT(real_formats) * COUNT(reals), LINES = REALS + COUNT(integer_formats) * COUNT(integers) + 1 };

struct line { int count; char text[400]; };

static void format(struct line *line, int i)
{
    int k = i - REALS, so_far = 0;
    if (i < REALS)
        line->count = sprintf(line->text, real_formats[i / COUNT(reals)], reals[i % COUNT(reals)]);
    else if (i < LINES - 1)
        line->count = sprintf(line->text, integer_formats[k / COUNT(integers)], integers[k % COUNT(integers)]);
    else
        line->count = snprintf(line->text, V(30), "%*d|%.*s|%5c%%%n%-*s|cut short here", -4, 1, 2, "abc", 'x',
                               &so_far, 6, "de") + 1000 * so_far;
}

int main(void)
{
    static struct line got[LINES], wanted;
    int kinds[257];
#pragma omp target teams distribute parallel for
    for (int i = 0; i < LINES; i++)
        format(&got[i], i);
    for (int i = 0; i < LINES; i++) {
        format(&wanted, i);
        if (got[i].count != wanted.count || strcmp(got[i].text, wanted.text))
            printf("got '%s', wanted '%s'\n", got[i].text, wanted.text), failures++;
    }
#pragma omp target
    for (int c = EOF; c < 256; c++)
        kinds[c + 1] = classes(c);
    for (int c = EOF; c < 256; c++)
        CHECK(kinds[c + 1] == classes(c));
    ON_DEVICE(strings())
    return verdict();
}
