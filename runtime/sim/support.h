/* Growing text, lasting strings, and memory that cannot fail. */
#ifndef SIM_SUPPORT_H
#define SIM_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

struct text {
    char *data;
    size_t length;
};

__attribute__((format(printf, 2, 3))) void text_add(struct text *, const char *format, ...);

/* Line `line` of `file`, without its indentation; false if it cannot be read. */
bool text_add_source(struct text *, const char *file, unsigned line);

/* A copy that is never freed, shared by equal strings. Null gives null. */
const char *intern(const char *);

void *allocate_zeroed(size_t size);
void *reallocate(void *, size_t size);

/* Zero pages that cost nothing until touched; null if the address space is full. */
void *reserve_pages(size_t size);
void release_pages(void *, size_t size);

uint64_t hash_bytes(uint64_t seed, const void *, size_t size);
double seconds_now(void);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static inline uint64_t round_up(uint64_t value, uint64_t step)
{
    return (value + step - 1) / step * step;
}

#endif
