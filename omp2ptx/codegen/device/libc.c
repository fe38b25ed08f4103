/* The parts of the C library that make sense on a GPU. */

/* ---- Failure ---- */

void __assert_fail(const char *condition, const char *file, unsigned line, const char *function)
{
    __omp2ptx_assertfail(condition, file, line, function, 1);
}

void abort(void) { __omp2ptx_stop("abort() is not called", "", 0); }

/* ---- Integers ---- */

int abs(int x) { return x < 0 ? -x : x; }
long labs(long x) { return x < 0 ? -x : x; }
long long llabs(long long x) { return x < 0 ? -x : x; }
long imaxabs(long x) { return labs(x); }

#define DIVISION(name, T)                                                      \
    struct name { T quot, rem; };                                              \
    struct name name(T a, T b) { return (struct name){a / b, a % b}; }
DIVISION(div, int)
DIVISION(ldiv, long)
DIVISION(lldiv, long long)
DIVISION(imaxdiv, long)

long atol(const char *text)
{
    unsigned long value = 0;
    while (isspace(*text))
        text++;
    int negative = *text == '-';
    for (text += negative || *text == '+'; isdigit(*text); text++)
        value = 10 * value + (*text - '0');
    return negative ? -value : value;
}

int atoi(const char *text) { return atol(text); }
long long atoll(const char *text) { return atol(text); }

int __nv_popc(unsigned) __asm__("llvm.ctpop.i32");
long __nv_popcll(unsigned long) __asm__("llvm.ctpop.i64");
int __nv_clz(unsigned) __asm__("__nv_clz");
int __nv_clzll(unsigned long) __asm__("__nv_clzll");
unsigned short __builtin_bswap16(unsigned short) __asm__("llvm.bswap.i16");
unsigned __builtin_bswap32(unsigned) __asm__("llvm.bswap.i32");
unsigned long __builtin_bswap64(unsigned long) __asm__("llvm.bswap.i64");

#define BIT_FUNCTIONS(suffix, type, native)                                               \
    int __builtin_popcount##suffix(unsigned type x) { return __nv_popc##native(x); }      \
    int __builtin_parity##suffix(unsigned type x) { return __nv_popc##native(x) & 1; }    \
    int __builtin_clz##suffix(unsigned type x) { return __nv_clz##native(x); }            \
    int __builtin_ctz##suffix(unsigned type x) { return __nv_popc##native(~x & x - 1); }  \
    int __builtin_clrsb##suffix(type x) { return __nv_clz##native(x < 0 ? ~x : x) - 1; }  \
    int ffs##suffix(type x) { return x ? __builtin_ctz##suffix(x) + 1 : 0; }
BIT_FUNCTIONS(, int, )
BIT_FUNCTIONS(l, long, ll)
BIT_FUNCTIONS(ll, long long, ll)

/* ---- Memory and strings ---- */

/* Up to this size a copy is left to the optimiser, which can keep the objects in registers. */
enum { FEW_BYTES = 32 };

INLINE void *memcpy(void *target, const void *source, size_t bytes)
{
    if (bytes > FEW_BYTES && ((size_t)target | (size_t)source | bytes) % sizeof(long) == 0)
        for (size_t i = 0; i < bytes / sizeof(long); i++)
            ((long *)target)[i] = ((const long *)source)[i];
    else
        __builtin_omp2ptx_copy(target, source, bytes);
    return target;
}

void *memmove(void *target, const void *source, size_t bytes)
{
    char *to = target;
    const char *from = source;
    if (to < from)
        for (size_t i = 0; i < bytes; i++)
            to[i] = from[i];
    else
        while (bytes--)
            to[bytes] = from[bytes];
    return target;
}

INLINE void *memset(void *target, int byte, size_t bytes)
{
    if (bytes > FEW_BYTES && ((size_t)target | bytes) % sizeof(long) == 0)
        for (size_t i = 0; i < bytes / sizeof(long); i++)
            ((long *)target)[i] = (unsigned char)byte * 0x0101010101010101ul;
    else
        __builtin_omp2ptx_fill(target, byte, bytes);
    return target;
}

int memcmp(const void *a, const void *b, size_t bytes)
{
    const unsigned char *x = a, *y = b;
    for (size_t i = 0; i < bytes; i++)
        if (x[i] != y[i])
            return x[i] - y[i];
    return 0;
}

void *memchr(const void *block, int byte, size_t bytes)
{
    for (const unsigned char *p = block; bytes--; p++)
        if (*p == (unsigned char)byte)
            return (void *)p;
    return NULL;
}

size_t strnlen(const char *text, size_t limit)
{
    size_t length = 0;
    while (length < limit && text[length])
        length++;
    return length;
}

size_t strlen(const char *text) { return strnlen(text, -1); }

int strncmp(const char *a, const char *b, size_t limit)
{
    for (; limit && *a && *a == *b; limit--)
        a++, b++;
    return limit ? (unsigned char)*a - (unsigned char)*b : 0;
}

int strcmp(const char *a, const char *b) { return strncmp(a, b, -1); }

char *strcpy(char *target, const char *source)
{
    return memcpy(target, source, strlen(source) + 1);
}

char *strncpy(char *target, const char *source, size_t limit)
{
    size_t length = strnlen(source, limit);
    memset(target + length, 0, limit - length);
    return memcpy(target, source, length);
}

char *strncat(char *target, const char *source, size_t limit)
{
    char *end = target + strlen(target);
    size_t length = strnlen(source, limit);
    end[length] = 0;
    memcpy(end, source, length);
    return target;
}

char *strcat(char *target, const char *source) { return strncat(target, source, -1); }
char *strchr(const char *text, int character) { return memchr(text, character, strlen(text) + 1); }

char *strrchr(const char *text, int character)
{
    for (size_t i = strlen(text) + 1; i--;)
        if (text[i] == (char)character)
            return (char *)text + i;
    return NULL;
}

char *strstr(const char *text, const char *wanted)
{
    size_t length = strlen(wanted);
    do {
        if (strncmp(text, wanted, length) == 0)
            return (char *)text;
    } while (*text++);
    return NULL;
}

size_t strspn(const char *text, const char *accepted)
{
    size_t length = 0;
    while (text[length] && strchr(accepted, text[length]))
        length++;
    return length;
}

size_t strcspn(const char *text, const char *rejected)
{
    size_t length = 0;
    while (!strchr(rejected, text[length]))
        length++;
    return length;
}

char *strpbrk(const char *text, const char *wanted)
{
    text += strcspn(text, wanted);
    return *text ? (char *)text : NULL;
}

/* ---- Sorting ---- */

typedef int comparison(const void *, const void *);

static void swap_bytes(char *a, char *b, size_t bytes)
{
    while (bytes--) {
        char kept = *a;
        *a++ = *b, *b++ = kept;
    }
}

static void sift_down(char *base, size_t parent, size_t count, size_t size, comparison *compare)
{
    for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
        child += child + 1 < count && compare(base + child * size, base + (child + 1) * size) < 0;
        if (compare(base + parent * size, base + child * size) >= 0)
            return;
        swap_bytes(base + parent * size, base + child * size, size);
    }
}

/* Heapsort, which needs no memory and no recursion. */
void qsort(void *base, size_t count, size_t size, comparison *compare)
{
    for (size_t parent = count / 2; parent--;)
        sift_down(base, parent, count, size, compare);
    for (; count > 1; count--) {
        swap_bytes(base, (char *)base + (count - 1) * size, size);
        sift_down(base, 0, count - 1, size, compare);
    }
}

void *bsearch(const void *key, const void *base, size_t count, size_t size, comparison *compare)
{
    for (size_t low = 0, high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        char *element = (char *)base + middle * size;
        int order = compare(key, element);
        if (order == 0)
            return element;
        order < 0 ? (high = middle) : (low = middle + 1);
    }
    return NULL;
}
