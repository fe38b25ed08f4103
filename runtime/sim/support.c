#include "support.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static void *or_give_up(void *memory)
{
    if (!memory) {
        fputs("omp2ptx: error: the simulator ran out of host memory\n", stderr);
        _exit(1);
    }
    return memory;
}

void *allocate_zeroed(size_t size)
{
    return or_give_up(calloc(1, size ? size : 1));
}
void *reallocate(void *old, size_t size)
{
    return or_give_up(realloc(old, size ? size : 1));
}

void *reserve_pages(size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, size, MADV_NOHUGEPAGE);
    return pages;
}

void release_pages(void *pages, size_t size)
{
    munmap(pages, size);
}

void text_add(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    text->data = reallocate(text->data, text->length + length + 1);
    va_start(arguments, format);
    vsnprintf(text->data + text->length, length + 1, format, arguments);
    va_end(arguments);
    text->length += length;
}

bool text_add_source(struct text *text, const char *file, unsigned line)
{
    FILE *stream = line ? fopen(file, "re") : NULL;
    if (!stream)
        return false;
    char *buffer = NULL;
    size_t capacity = 0;
    unsigned number = 0;
    while (number < line && getline(&buffer, &capacity, stream) >= 0)
        number++;
    if (number == line) {
        const char *start = buffer + strspn(buffer, " \t");
        text_add(text, "%.*s", (int)strcspn(start, "\r\n"), start);
    }
    free(buffer);
    fclose(stream);
    return number == line;
}

uint64_t hash_bytes(uint64_t seed, const void *data, size_t size)
{
    uint64_t hash = seed ^ 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3;
    return hash;
}

const char *intern(const char *string)
{
    static struct interned {
        struct interned *next;
        char string[];
    } *buckets[1024];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!string)
        return NULL;
    size_t length = strlen(string);
    struct interned **link = &buckets[hash_bytes(0, string, length) % COUNT_OF(buckets)];
    pthread_mutex_lock(&lock);
    while (*link && strcmp((*link)->string, string))
        link = &(*link)->next;
    if (!*link) {
        *link = allocate_zeroed(sizeof **link + length + 1);
        memcpy((*link)->string, string, length);
    }
    const char *copy = (*link)->string;
    pthread_mutex_unlock(&lock);
    return copy;
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}
