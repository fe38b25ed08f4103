/* The parts of the C library that make sense on a GPU. */

/* ---- Output and failure ---- */

int vprintf(const char *format, __builtin_va_list arguments)
{
    return __omp2ptx_vprintf(format, *(void **)arguments);
}

int printf(const char *format, ...)
{
    __builtin_va_list arguments;
    __builtin_va_start(arguments, format);
    return vprintf(format, arguments);
}

int puts(const char *text) { return printf("%s\n", text); }

int putchar(int character)
{
    printf("%c", character);
    return (unsigned char)character;
}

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

INLINE void *memcpy(void *target, const void *source, size_t bytes)
{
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
    __builtin_omp2ptx_fill(target, (unsigned char)byte, bytes);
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
char *strcpy(char *target, const char *source) { return memcpy(target, source, strlen(source) + 1); }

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
