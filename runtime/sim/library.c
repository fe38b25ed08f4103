/* The functions that the CUDA driver supplies to device code: printf, the heap and assert. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checks.h"
#include "report.h"

static word load(SIM_AT, word address, unsigned size)
{
    word value = 0;
    memcpy(&value, resolve(thread, site, address, size, READ).storage.bytes, size);
    return value;
}

static word value_at(SIM_AT, const word *values, unsigned index, unsigned size)
{
    return load(thread, site, thread->view[VIEW_LOCAL_WINDOW] + values[index], size);
}

static void set_result(SIM_AT, const word *values, word result, unsigned size)
{
    word address = thread->view[VIEW_LOCAL_WINDOW] + values[0];
    struct storage storage = resolve(thread, site, address, size, WRITE).storage;
    memcpy(storage.bytes, &result, size);
    if (storage.defined)
        memset(storage.defined, 0xff, size);
}

/* A copy of at most `limit` characters of a device string; the caller frees it. */
static char *load_string(SIM_AT, word address, size_t limit)
{
    size_t length = 0;
    while (length < limit && load(thread, site, address + length, 1))
        length++;
    char *string = allocate_zeroed(length + 1);
    for (size_t i = 0; i < length; i++)
        string[i] = load(thread, site, address + i, 1);
    return string;
}

struct printer {
    struct thread *thread;
    const struct site *site;
    word next; /* the address of the arguments not yet used */
    int used;
    struct text output;
};

static word next_argument(struct printer *printer, unsigned size)
{
    word address = round_up(printer->next, size);
    printer->next = address + size;
    printer->used++;
    return load(printer->thread, printer->site, address, size);
}

static int parse_number(struct printer *printer, const char **cursor)
{
    if (**cursor != '*')
        return (unsigned)(**cursor - '0') < 10 ? strtol(*cursor, (char **)cursor, 10) : 0;
    ++*cursor;
    return next_argument(printer, 4);
}

/* Prints the conversion that begins at `start`, and returns what follows it. */
static const char *print_conversion(struct printer *printer, const char *start)
{
    int flag_count = strspn(start + 1, "-+ #0"), precision = -1;
    const char *cursor = start + 1 + flag_count;
    int width = parse_number(printer, &cursor);
    if (*cursor == '.') {
        cursor++;
        precision = parse_number(printer, &cursor);
    }
    const char *length = cursor;
    cursor += strspn(cursor, "hlLjzt");
    char letter = *cursor, format[32];
    bool is_long = cursor > length && *length != 'h',
         is_integer = letter && strchr("diouxX", letter);
    const char *size = !is_integer || cursor == length ? ""
                       : is_long                       ? "l"
                       : cursor - length == 1          ? "h"
                                                       : "hh";
    snprintf(format, sizeof format, "%%%.*s*.*%s%c", flag_count < 16 ? flag_count : 16, start + 1,
             size, letter);
    struct text *output = &printer->output;
    if ((is_integer && is_long) || letter == 'p') {
        text_add(output, format, width, precision, next_argument(printer, 8));
    } else if (is_integer || letter == 'c') {
        text_add(output, format, width, precision, (int)next_argument(printer, 4));
    } else if (letter && strchr("aAeEfFgG", letter)) {
        word bits = next_argument(printer, 8);
        double value;
        memcpy(&value, &bits, sizeof value);
        text_add(output, format, width, precision, value);
    } else if (letter == 's') {
        word address = next_argument(printer, 8);
        char *string =
            address ? load_string(printer->thread, printer->site, address, precision) : NULL;
        text_add(output, format, width, precision, string ? string : "(null)");
        free(string);
    } else {
        text_add(output, "%.*s", letter == '%' ? 1 : (int)(cursor - start) + (letter != 0), start);
    }
    return cursor + (letter != 0);
}

/* As on a GPU, the result is the number of arguments, not of characters. */
void sim_extern_vprintf(SIM_AT, word *values)
{
    word address = value_at(thread, site, values, 1, 8);
    struct printer printer = {thread, site, value_at(thread, site, values, 2, 8), 0, {0}};
    char *format = address ? load_string(thread, site, address, SIZE_MAX) : NULL;
    for (const char *cursor = format; cursor && *cursor;) {
        int plain = strcspn(cursor, "%");
        text_add(&printer.output, "%.*s", plain, cursor);
        cursor = cursor[plain] ? print_conversion(&printer, cursor + plain) : NULL;
    }
    if (printer.output.length)
        fwrite(printer.output.data, 1, printer.output.length, stdout);
    free(printer.output.data);
    free(format);
    thread->launch->printed = true;
    thread->launch->progress++;
    set_result(thread, site, values, address ? printer.used : -1, 4);
}

void sim_extern_malloc(SIM_AT, word *values)
{
    word size = value_at(thread, site, values, 1, 8);
    struct allocation *allocation =
        create_allocation(thread->launch->context, size, ALLOCATED_BY_KERNEL);
    set_result(thread, site, values, allocation ? allocation->begin : 0, 8);
}

void sim_extern_free(SIM_AT, word *values)
{
    word address = value_at(thread, site, values, 1, 8);
    if (!address)
        return;
    struct allocation *allocation = find_allocation(address);
    bool from_malloc =
        allocation && allocation->kind == ALLOCATED_BY_KERNEL && allocation->begin == address;
    if (!from_malloc || !allocation->live) {
        struct text report = begin_report(thread, site, "free of memory that %s",
                                          from_malloc ? "is already free"
                                                      : "did not come from malloc on the device");
        fail_thread(thread, CUDA_ERROR_ILLEGAL_ADDRESS, &report);
    }
    release_allocation(allocation);
    thread->launch->progress++;
}

void sim_extern___assertfail(SIM_AT, word *values)
{
    char *message = load_string(thread, site, value_at(thread, site, values, 1, 8), SIZE_MAX);
    char *file = load_string(thread, site, value_at(thread, site, values, 2, 8), SIZE_MAX);
    unsigned line = value_at(thread, site, values, 3, 4);
    word function_address = value_at(thread, site, values, 4, 8);
    char *function = load_string(thread, site, function_address, function_address ? SIZE_MAX : 0);
    const unsigned *block = thread->block->position;
    const unsigned short *position = thread->position;
    fflush(stdout);
    fprintf(stderr, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
            file, line, function, block[0], block[1], block[2], position[0], position[1],
            position[2], message);
    struct text report = begin_report_at(thread, file, line, "assertion failed: %s", message);
    free(message);
    free(file);
    free(function);
    fail_thread(thread, CUDA_ERROR_ASSERT, &report);
}
