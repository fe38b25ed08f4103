#define _GNU_SOURCE 1
#include "report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void add_formatted(struct text *text, const char *format, va_list arguments)
{
    char *formatted;
    if (vasprintf(&formatted, format, arguments) < 0)
        return;
    text_add(text, "%s", formatted);
    free(formatted);
}

void add_location(struct text *text, const struct site *site)
{
    if (site->line)
        text_add(text, "%s:%u", site_text(site, site->file), site->line);
    else
        text_add(text, "PTX line %u", site->ptx_line);
}

void add_source_line(struct text *text, const char *file, unsigned line)
{
    struct text source = {0};
    if (text_add_source(&source, file, line))
        text_add(text, "\n%5u | %s", line, source.data);
    free(source.data);
}

void add_quotation(struct text *text, const struct site *site)
{
    if (site->line)
        add_source_line(text, site_text(site, site->file), site->line);
    else
        text_add(text, "\n%5u | %s", site->ptx_line, site_text(site, site->text));
}

static void add_whereabouts(struct text *text, const struct thread *thread)
{
    const struct launch *launch = thread->launch;
    text_add(text, "\n  in team %lu, thread %u, of ", thread->block->index, thread->index);
    if (launch->file)
        text_add(text, "the region at %s:%u", launch->file, launch->line);
    else
        text_add(text, "kernel %s", launch->kernel->entry->name);
}

struct text begin_report(const struct thread *thread, const struct site *site, const char *format,
                         ...)
{
    struct text text = {0};
    site = located(thread, site);
    add_location(&text, site);
    text_add(&text, ": error: ");
    va_list arguments;
    va_start(arguments, format);
    add_formatted(&text, format, arguments);
    va_end(arguments);
    add_quotation(&text, site);
    add_whereabouts(&text, thread);
    if (site->flags & SITE_NEAR)
        add_note(&text, "the optimiser moved this instruction, so its line is only the nearest");
    return text;
}

struct text begin_report_at(const struct thread *thread, const char *file, unsigned line,
                            const char *format, ...)
{
    struct text text = {0};
    text_add(&text, "%s:%u: error: ", file, line);
    va_list arguments;
    va_start(arguments, format);
    add_formatted(&text, format, arguments);
    va_end(arguments);
    add_source_line(&text, file, line);
    add_whereabouts(&text, thread);
    return text;
}

void add_note(struct text *text, const char *format, ...)
{
    text_add(text, "\n  note: ");
    va_list arguments;
    va_start(arguments, format);
    add_formatted(text, format, arguments);
    va_end(arguments);
}

void add_thread_note(struct text *text, const struct thread *thread, const struct site *site,
                     const char *does)
{
    site = located(thread, site);
    add_note(text, "team %lu, thread %u %s, at ", thread->block->index, thread->index, does);
    add_location(text, site);
    add_quotation(text, site);
}

/* As ranges: "0-3,8". */
void add_lanes(struct text *text, lane_mask lanes)
{
    const char *separator = "";
    if (!lanes)
        text_add(text, "none");
    for (unsigned first = 0, end; first < WARP_SIZE; first = end + 1) {
        for (end = first; end < WARP_SIZE && lanes >> end & 1;)
            end++;
        if (end == first)
            continue;
        text_add(text, end - first > 1 ? "%s%u-%u" : "%s%u", separator, first, end - 1);
        separator = ",";
    }
}

void fail_launch(struct launch *launch, CUresult result, struct text *report)
{
    launch->failed = true;
    context_fault(launch->context, result, report);
}

void fail_thread(struct thread *thread, CUresult result, struct text *report)
{
    fail_launch(thread->launch, result, report);
    abandon_launch(thread);
}

void fail_at(SIM_AT, const char *format, ...)
{
    struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    add_formatted(&message, format, arguments);
    va_end(arguments);
    struct text report = begin_report(thread, site, "%s", message.data);
    free(message.data);
    fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
}
