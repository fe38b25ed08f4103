/* The switches in OMP2PTX_SIM, and the architectures that one of them chooses among. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

static const struct limits architectures[] = {
    {75, 1024, 16, 64 << 10},   {80, 2048, 32, 163 << 10}, {86, 1536, 16, 99 << 10},
    {87, 1536, 16, 163 << 10},  {89, 1536, 24, 99 << 10},  {90, 2048, 32, 227 << 10},
    {100, 2048, 32, 227 << 10}, {120, 1536, 24, 99 << 10},
};

static const struct option {
    const char *spelling; /* one that holds `=` is followed by a number */
    size_t field;
    long initial;
} option_table[] = {
    {"check", offsetof(struct options, check), 0},
    {"trace", offsetof(struct options, trace), 0},
    {"stats", offsetof(struct options, stats), 0},
    {"pageable", offsetof(struct options, pageable), 0},
    {"block=", offsetof(struct options, block), -1},
    {"warp=", offsetof(struct options, warp), -1},
    {"steps=", offsetof(struct options, steps), -1},
    {"arch=sm_", offsetof(struct options, capability), 75},
    {"patience=", offsetof(struct options, patience), 3},
    {"memory=", offsetof(struct options, memory), 32 << 10},
};

const struct limits *find_limits(long capability)
{
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (architectures[i].capability == capability)
            return &architectures[i];
    return NULL;
}

static long *option_field(struct options *options, const struct option *option)
{
    return (long *)((char *)options + option->field);
}

static bool parse_option(const char *start, size_t length, struct options *options)
{
    for (size_t i = 0; i < COUNT_OF(option_table); i++) {
        const struct option *option = &option_table[i];
        size_t prefix = strlen(option->spelling);
        if (length < prefix || memcmp(start, option->spelling, prefix))
            continue;
        if (!strchr(option->spelling, '=')) {
            *option_field(options, option) = 1;
            return length == prefix;
        }
        size_t digits = strspn(start + prefix, "0123456789");
        bool suffixed =
            option->field == offsetof(struct options, capability) && start[prefix + digits] == 'a';
        *option_field(options, option) = strtol(start + prefix, NULL, 10);
        return digits > 0 && digits < 10 && prefix + digits + suffixed == length;
    }
    return false;
}

bool parse_options(const char *words, struct options *options, struct text *complaint)
{
    for (size_t i = 0; i < COUNT_OF(option_table); i++)
        *option_field(options, &option_table[i]) = option_table[i].initial;
    while (*(words += strspn(words, ", "))) {
        size_t length = strcspn(words, ", ");
        if (!parse_option(words, length, options)) {
            text_add(complaint, "'%.*s' is not a simulator option; they are", (int)length, words);
            for (size_t i = 0; i < COUNT_OF(option_table); i++) {
                const char *spelling = option_table[i].spelling;
                text_add(complaint, "%s %s%s", i ? "," : "", spelling,
                         strchr(spelling, '=') ? "N" : "");
            }
            return false;
        }
        words += length;
    }
    if (find_limits(options->capability))
        return true;
    text_add(complaint, "the simulator has no sm_%ld; it has", options->capability);
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        text_add(complaint, "%s sm_%d", i ? "," : "", architectures[i].capability);
    return false;
}
