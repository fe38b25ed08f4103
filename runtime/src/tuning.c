/* Each trial works on a fresh copy of what the nest writes, which leaves the real data alone. */
#include "tuning.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "driver_table.h"
#include "launch.h"
#include "product.h"
#include "settings.h"
#include "transfer.h"
#include "tuning_records.h"

enum { CHUNK_BYTES = 4 << 20, MAX_RUNS = 400, BAR_WIDTH = 20, SIZE_MASK = 0xff };
static const double trial_seconds = 0.005; /* of repeated runs, for each variant */
static const double warm_seconds = 0.02;   /* a first run this long needs no repeating */
static const char scratch_name[] = "a copy for tuning";

struct output {
    CUdeviceptr *parameter, original;
    CUdeviceptr copy, expected; /* of the first byte written */
    size_t size;
};

struct trials {
    struct stream *stream;
    struct request request;
    const struct omp2ptx_tuning *tuning;
    struct output outputs[OMP2PTX_MAX_OUTPUTS];
    char *chunks; /* two, on the host */
};

static struct omp2ptx_variant *variant_numbered(const struct omp2ptx_launch *launch,
                                                unsigned number)
{
    return (struct omp2ptx_variant *)((char *)launch->variants + number * launch->variants->size);
}

static size_t cost(const struct request *request, unsigned number)
{
    const struct omp2ptx_variant *variant = variant_numbered(request->launch, number);
    return product_of(request->launch) ? product_cost(request, variant)
                                       : plan_tiles_cost(request, variant);
}

static unsigned cheapest(const struct request *request)
{
    unsigned best = 0;
    for (unsigned i = 1; i < request->launch->variant_count; i++)
        if (cost(request, i) < cost(request, best))
            best = i;
    return best;
}

/* ---- Comparing results ---- */

static double magnitude(double value)
{
    return value < 0 ? -value : value;
}

static double half_value(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? __builtin_nan("") : __builtin_inf())
                  : exponent     ? (1024 + fraction) * 0x1p-25 * (1 << exponent)
                                 : fraction * 0x1p-24;
    return bits >> 15 ? -size : size;
}

static double element(const char *bytes, unsigned format)
{
    union {
        uint16_t half;
        uint32_t bits;
        float single;
        double wide;
    } value = {0};
    memcpy(&value, bytes, format & SIZE_MASK);
    if (format == OMP2PTX_BFLOAT16)
        value.bits = (uint32_t)value.half << 16;
    return format == sizeof value.half   ? half_value(value.half)
           : format == sizeof value.wide ? value.wide
                                         : value.single;
}

/* Of the largest value nearby, since sums may cancel. Tensor cores round sums towards zero, so
 * their error grows with the depth. */
static double allowance(unsigned format, long depth)
{
    double of_sums = format == sizeof(double) ? 1e-13 : 1e-5 + 0x1p-27 * (double)depth;
    return of_sums + (format == OMP2PTX_BFLOAT16 ? 0x1p-7 : format == sizeof(short) ? 0x1p-10 : 0);
}

static bool agree(const char *got, const char *expected, size_t bytes, unsigned format, long depth)
{
    if (memcmp(got, expected, bytes) == 0)
        return true;
    if (format == 0)
        return false;
    double largest = 0, worst = 0;
    for (size_t at = 0; at < bytes; at += format & SIZE_MASK) {
        double a = element(got + at, format), b = element(expected + at, format);
        if (!__builtin_isfinite(a) || !__builtin_isfinite(b)) {
            if (a != b && !(__builtin_isnan(a) && __builtin_isnan(b)))
                return false;
            continue;
        }
        largest = magnitude(b) > largest ? magnitude(b) : largest;
        worst = magnitude(a - b) > worst ? magnitude(a - b) : worst;
    }
    return worst <= largest * allowance(format, depth);
}

static bool is_as_expected(struct trials *trials, unsigned number)
{
    const struct output *output = &trials->outputs[number];
    for (size_t done = 0; done < output->size; done += CHUNK_BYTES) {
        size_t bytes = output->size - done < CHUNK_BYTES ? output->size - done : CHUNK_BYTES;
        char *got = trials->chunks, *expected = got + CHUNK_BYTES;
        ON_STREAM(trials->stream, cuMemcpyDtoHAsync_v2, got, output->copy + done, bytes);
        ON_STREAM(trials->stream, cuMemcpyDtoHAsync_v2, expected, output->expected + done, bytes);
        stream_synchronize(trials->stream);
        long depth = product_of(trials->request.launch) ? trials->tuning->depth : 0;
        if (!agree(got, expected, bytes, trials->tuning->outputs[number].float_size, depth))
            return false;
    }
    return true;
}

/* ---- Trials ---- */

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double run_once(struct trials *trials)
{
    struct stream *stream = trials->stream;
    for (unsigned i = 0; i < trials->tuning->output_count; i++) {
        const struct output *output = &trials->outputs[i];
        if (output->size)
            ON_STREAM(stream, cuMemcpyDtoDAsync_v2, output->copy,
                      output->original + trials->tuning->outputs[i].first, output->size);
    }
    stream_synchronize(stream);
    double start = now();
    if (product_of(trials->request.launch)) {
        product_start(stream, &trials->request, true);
    } else {
        struct plan plan = plan_launch(&trials->request);
        launch_kernel(stream, &trials->request, &plan, stream->parameter_addresses.items, true);
    }
    stream_synchronize(stream);
    return now() - start;
}

/* The variant's best time, or a negative one if its results differ from the first one's. */
static double try_variant(struct trials *trials, struct omp2ptx_variant *variant, bool is_first)
{
    trials->request.variant = variant;
    trials->request.kernel =
        registry_kernel(trials->stream, trials->request.caller->binary, variant);
    double best = run_once(trials);
    double spent = best > warm_seconds ? best : 0;
    for (unsigned i = 0; i < trials->tuning->output_count; i++) {
        const struct output *output = &trials->outputs[i];
        if (is_first && output->size)
            ON_STREAM(trials->stream, cuMemcpyDtoDAsync_v2, output->expected, output->copy,
                      output->size);
        else if (!is_as_expected(trials, i))
            return -1;
    }
    for (int run = 0; run < MAX_RUNS && spent < trial_seconds; run++) {
        double time = run_once(trials);
        best = time < best ? time : best;
        spent += time;
    }
    return best;
}

/* Points the kernel's parameters at copies, aligned as the originals are. False if none fit. */
static bool redirect_outputs(struct trials *trials)
{
    const struct omp2ptx_tuning *tuning = trials->tuning;
    size_t needed = 0, available, total;
    for (unsigned i = 0; i < tuning->output_count; i++)
        needed += 2 * (size_t)(tuning->outputs[i].end - tuning->outputs[i].first);
    DRIVER(cuMemGetInfo_v2, &available, &total);
    if (needed > available - available / 8)
        return false;
    for (unsigned i = 0; i < tuning->output_count; i++) {
        const struct omp2ptx_output *given = &tuning->outputs[i];
        struct output *output = &trials->outputs[i];
        output->parameter = (CUdeviceptr *)trials->stream->parameters.items + given->argument;
        output->original = *output->parameter;
        output->size = (size_t)(given->end - given->first);
        size_t shift = (output->original + given->first) % BLOCK_ALIGNMENT;
        output->copy =
            stream_temporary(trials->stream, output->size + BLOCK_ALIGNMENT, scratch_name) + shift;
        output->expected = stream_temporary(trials->stream, output->size + 1, scratch_name);
        *output->parameter = output->copy - given->first;
    }
    return true;
}

static void show_progress(unsigned done, unsigned count)
{
    static const char bar[BAR_WIDTH + 1] = "####################";
    if (settings()->tune != TUNE_AGAIN || !isatty(STDERR_FILENO))
        return;
    fprintf(stderr, "\r[%-*.*s] %u of %u%s", BAR_WIDTH, (int)(BAR_WIDTH * done / count), bar, done,
            count, done == count ? "\r\033[K" : "");
}

static void show_table(const struct trials *trials, const double *times, unsigned modelled,
                       unsigned winner)
{
    const struct omp2ptx_launch *launch = trials->request.launch;
    fprintf(stderr, "omp2ptx: %s:%d: tuned for %ld x %ld x %ld points, %ld deep, on %s\n",
            current_site->file, current_site->line, launch->trips[2], launch->trips[1],
            launch->trips[0], trials->tuning->depth, trials->stream->device->name);
    for (unsigned i = 0; i < launch->variant_count; i++)
        if (times[i] >= 0)
            fprintf(stderr, "  %10.3f ms  %s%s%s\n", 1e3 * times[i], trials->tuning->labels[i],
                    i == modelled ? " (default)" : "", i == winner ? " (kept)" : "");
}

static unsigned run_trials(struct trials *trials, unsigned modelled)
{
    const struct omp2ptx_launch *launch = trials->request.launch;
    unsigned winner = modelled, count = launch->variant_count;
    double times[count];
    for (unsigned step = 0; step < count; step++) {
        unsigned i = (modelled + step) % count;
        show_progress(step, count);
        times[i] = try_variant(trials, variant_numbered(launch, i), step == 0);
        if (times[i] < 0)
            warn_once("tuning dropped the candidate '%s', whose results differ from the default's",
                      trials->tuning->labels[i]);
        else if (times[i] < times[winner])
            winner = i;
    }
    show_progress(count, count);
    if (settings()->log || settings()->tune == TUNE_AGAIN)
        show_table(trials, times, modelled, winner);
    return winner;
}

static unsigned tune(struct stream *stream, const struct request *request, uint64_t key)
{
    struct trials trials = {
        .stream = stream, .request = *request, .tuning = request->launch->tuning};
    if (!redirect_outputs(&trials)) {
        warn_once("the device has too little free memory to tune this nest, so it is not tuned");
        return cheapest(request);
    }
    struct cleanup cleanup;
    trials.chunks = allocate_host(2 * CHUNK_BYTES);
    cleanup_push(&cleanup, free, trials.chunks);
    unsigned winner = run_trials(&trials, cheapest(request));
    cleanup_pop(&cleanup);
    free(trials.chunks);
    for (unsigned i = 0; i < trials.tuning->output_count; i++)
        *trials.outputs[i].parameter = trials.outputs[i].original;
    record_save(key, winner);
    return winner;
}

struct omp2ptx_variant *tuning_choose(struct stream *stream, const struct request *request)
{
    const struct omp2ptx_launch *launch = request->launch;
    if (!launch->tuning || settings()->tune == TUNE_NEVER)
        return variant_numbered(launch, cheapest(request));
    uint64_t key = record_key(stream->device, launch);
    int known = record_find(key, launch->variant_count, settings()->tune != TUNE_AGAIN);
    return variant_numbered(launch, known >= 0 ? (unsigned)known : tune(stream, request, key));
}
