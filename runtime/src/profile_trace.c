/* Each span is written over the brackets that closed the file before, with new ones after it. So
 * the file is whole JSON however the process ends. */
#include "profile_trace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "driver_table.h"

enum { STRING_SIZE = 1024 };

static const char opening[] = "{\"displayTimeUnit\": \"ms\", \"traceEvents\": [\n";
static const char closing[] = "\n]}\n";

static int file = -1;
static off_t length; /* without the closing brackets */
static bool broken;

/* The bytes of the UTF-8 character at `text`; 0 if there is none. */
static int character_bytes(const unsigned char *text)
{
    if (*text < 0xc2 || *text > 0xf4)
        return *text < 0x80;
    int count = 2 + (*text >= 0xe0) + (*text >= 0xf0);
    for (int i = 1; i < count; i++)
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    return count;
}

/* JSON is UTF-8, so any other byte of a file's name is taken for Latin-1. */
static const char *escaped(const char *text, char buffer[static STRING_SIZE])
{
    const unsigned char *next = (const unsigned char *)text;
    size_t used = 0;
    while (*next && used + sizeof "\\u0000" < STRING_SIZE) {
        int count = character_bytes(next);
        if (!count || *next < ' ' || *next == '"' || *next == '\\')
            used += (size_t)sprintf(buffer + used, "\\u%04x", *next++);
        else
            while (count--)
                buffer[used++] = (char)*next++;
    }
    buffer[used] = '\0';
    return buffer;
}

static void create(const char *pattern)
{
    char path[PATH_MAX];
    const char *mark = strstr(pattern, "%p");
    if (mark)
        snprintf(path, sizeof path, "%.*s%d%s", (int)(mark - pattern), pattern, getpid(), mark + 2);
    else
        snprintf(path, sizeof path, "%s", pattern);
    file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        fail("OMP2PTX_PROFILE names %s, which cannot be written: %s", path, strerror(errno));
}

void trace_add(const char *path, const struct span *span)
{
    static const char *const categories[] = {
        [SPAN_CONSTRUCT] = "construct", [SPAN_KERNEL] = "kernel", [SPAN_COPY] = "copy"};
    if (broken)
        return;
    if (file < 0)
        create(path);

    char name[STRING_SIZE], source[STRING_SIZE], function[STRING_SIZE], device[32] = "host";
    char place[STRING_SIZE + 16] = "", text[6 * STRING_SIZE];
    const struct omp2ptx_site *site = span->site;
    if (site)
        snprintf(place, sizeof place, "%s:%d", escaped(site->file, source), site->line);
    if (span->device != OMP2PTX_HOST)
        snprintf(device, sizeof device, "%s %d", driver.kind, span->device);
    bool titled = site && span->kind == SPAN_CONSTRUCT;
    /* Microseconds, printed as integers: the program's locale may have a decimal comma. */
    long long start = (long long)(1e9 * span->start);
    long long duration = (long long)(1e9 * (span->start + span->seconds)) - start;
    int size = snprintf(
        text, sizeof text,
        "%s{\"name\": \"%s%s%s\", \"cat\": \"%s\", \"ph\": \"X\", \"ts\": %lld.%03lld, "
        "\"dur\": %lld.%03lld, \"pid\": %d, \"tid\": %ld, \"args\": {\"source\": \"%s\", "
        "\"function\": \"%s\", \"device\": \"%s\"",
        length ? ",\n" : opening, span->kind == SPAN_COPY ? "copy " : titled ? place : "",
        titled ? " " : "", escaped(span->name, name), categories[span->kind], start / 1000,
        start % 1000, duration / 1000, duration % 1000, getpid(), syscall(SYS_gettid), place,
        escaped(site ? site->function : "", function), device);
    if (span->kind == SPAN_COPY)
        size += snprintf(text + size, sizeof text - (size_t)size,
                         ", \"bytes_to_device\": %zu, \"bytes_from_device\": %zu, "
                         "\"bytes_device_to_device\": %zu",
                         span->bytes_to, span->bytes_from, span->bytes_between);
    size += snprintf(text + size, sizeof text - (size_t)size, "}}%s", closing);

    errno = ENOSPC; /* a short write sets none */
    if (pwrite(file, text, (size_t)size, length) == size) {
        length += size - (off_t)strlen(closing);
    } else {
        broken = true;
        warn_once("the trace in %s ends early: %s", path, strerror(errno));
    }
}
