#include "settings.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "failure.h"

static struct settings values;
static pthread_once_t once = PTHREAD_ONCE_INIT;

/* Kept until pthread_once has returned, since a failure handler may jump. */
static struct {
    const char *variable;
    const char *expected;
} mistake;

static const char *skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static const char *read_text(const char *variable)
{
    const char *text = getenv(variable);
    return text ? skip_spaces(text) : "";
}

static int reject(const char *variable, const char *expected)
{
    mistake.variable = variable;
    mistake.expected = expected;
    return 0;
}

/* The index of the variable's value among the words, in any case; 0 if it is unset. */
static int read_word(const char *variable, const char *const *words, const char *expected)
{
    const char *text = read_text(variable);
    if (!*text)
        return 0;
    for (int i = 0; words[i]; i++) {
        size_t length = strlen(words[i]);
        if (strncasecmp(text, words[i], length) == 0 && !*skip_spaces(text + length))
            return i;
    }
    return reject(variable, expected);
}

static size_t read_size(const char *variable)
{
    static const char units[] = "KMG";
    const char *text = read_text(variable);
    if (!*text)
        return 0;
    char *end;
    errno = 0;
    unsigned long long number = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (!isdigit((unsigned char)*text) || errno || number == 0 || number > SIZE_MAX >> shift ||
        *skip_spaces(unit ? end + 1 : end))
        return (size_t)reject(variable, "a size in bytes, such as 4096, 16K, 64M or 2G");
    return number << shift;
}

/* The variable as a number up to `most`, or -1 if it is anything else. */
static int read_number(const char *variable, long most)
{
    const char *text = read_text(variable);
    char *end;
    long number = strtol(text, &end, 10);
    return isdigit((unsigned char)*text) && number <= most && !*skip_spaces(end) ? (int)number : -1;
}

static int read_copy_threads(void)
{
    static const char variable[] = "OMP2PTX_COPY_THREADS";
    int number = read_number(variable, 64);
    return number < 0 && *read_text(variable) ? reject(variable, "a number up to 64") : number;
}

/* Slurm's is last: under mpirun in a batch job, all ranks of a machine inherit one value of it. */
static int read_local_rank(void)
{
    static const char *const launchers[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                            "MV2_COMM_WORLD_LOCAL_RANK", "PALS_LOCAL_RANKID",
                                            "SLURM_LOCALID", NULL};
    if (*read_text("OMP_DEFAULT_DEVICE"))
        return 0;
    for (const char *const *variable = launchers; *variable; variable++) {
        int rank = read_number(*variable, INT_MAX);
        if (rank >= 0)
            return rank;
    }
    return 0;
}

static void read_profile(const char *const *switches)
{
    static const char variable[] = "OMP2PTX_PROFILE", suffix[] = ".json";
    static char path[PATH_MAX];
    const char *text = read_text(variable);
    size_t length = strlen(text);
    if (length >= sizeof suffix && length < sizeof path &&
        strcasecmp(text + length - strlen(suffix), suffix) == 0)
        values.trace_path = strcpy(path, text);
    values.profile =
        values.trace_path || read_word(variable, switches, "0, 1 or a file name ending in .json");
}

static void read_all(void)
{
    static const char *const devices[] = {"", "cuda", "sim", "host", NULL};
    static const char *const policies[] = {"default", "mandatory", "disabled", NULL};
    static const char *const switches[] = {"0", "1", NULL};
    static const char *const tunings[] = {"1", "0", "again", NULL};
    values.tune = read_word("OMP2PTX_TUNE", tunings, "0, 1 or again");
    values.device = read_word("OMP2PTX_DEVICE", devices, "cuda, sim or host");
    values.offload = read_word("OMP_TARGET_OFFLOAD", policies, "mandatory, disabled or default");
    values.log = read_word("OMP2PTX_LOG", switches, "0 or 1");
    values.pool = !read_word("OMP2PTX_POOL", (const char *const[]){"1", "0", NULL}, "0 or 1");
    read_profile(switches);
    values.records_events = values.log || values.profile;
    values.copy_threads = read_copy_threads();
    values.local_rank = read_local_rank();
    values.heap_size = read_size("OMP2PTX_HEAP_SIZE");
    values.stack_size = read_size("OMP2PTX_STACK_SIZE");
}

const struct settings *settings(void)
{
    pthread_once(&once, read_all);
    if (mistake.variable)
        fail("%s is '%s'; it must be %s", mistake.variable, read_text(mistake.variable),
             mistake.expected);
    return &values;
}
