/* Opens the simulator's driver, which omp2ptx's Python builds into the cache on first use.
 *
 * Python leaves a record of where the driver is and which files it was made from (see `describe` in
 * omp2ptx/sim/library.py). While those files are unchanged, later runs need not start Python.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../include/omp2ptx_sim.h"
#include "cache_folder.h"

extern char **environ;

enum { RECORD_CAPACITY = 1 << 18, INSTALLATION_FIELDS = 4, CACHE_ROOM = 16 << 20 };

struct record {
    size_t size;
    char data[RECORD_CAPACITY + 1];
};

/* A Python, and the folder that holds omp2ptx if that Python may not find it by itself. */
struct interpreter {
    char python[PATH_MAX];
    const char *package;
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* The interpreter of the `omp2ptx` script on PATH. pip names it on the first line, or after
 * `exec` on the second if its path is awkward. */
static bool find_command_interpreter(char *python, size_t size)
{
    for (const char *next = variable("PATH"); next && *next; next += *next == ':') {
        char path[PATH_MAX], start[2 * PATH_MAX];
        int length = (int)strcspn(next, ":");
        snprintf(path, sizeof path, "%.*s/omp2ptx", length, next);
        next += length;
        int file = length && !access(path, X_OK) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        if (file < 0)
            continue;
        ssize_t count = read(file, start, sizeof start - 1);
        close(file);
        start[count > 0 ? count : 0] = 0;
        if (strncmp(start, "#!/", 3))
            continue;
        static const char trampoline[] = "#!/bin/sh\n'''exec' ";
        size_t skipped = strlen(trampoline);
        const char *name = start + (strncmp(start, trampoline, skipped) ? 2 : skipped);
        bool quoted = *name == '"' || *name == '\'';
        length = (int)strcspn(name + quoted, quoted ? "\"'\n" : " \n");
        snprintf(python, size, "%.*s", length, name + quoted);
        const char *base = strrchr(python, '/');
        return base && !strncmp(base, "/python", 7);
    }
    return false;
}

static bool is_private(const char *path)
{
    struct stat status;
    return !stat(path, &status) && status.st_uid == geteuid() && !(status.st_mode & S_IWOTH);
}

/* Where new translations cannot be kept, Python has to choose another folder for them. */
static bool has_room(const char *path)
{
    struct statvfs disk;
    return !access(path, W_OK) && !statvfs(path, &disk) &&
           (!disk.f_blocks || disk.f_bavail * disk.f_frsize >= CACHE_ROOM);
}

/* The record is named for the interpreter, in the folder that omp2ptx/cache.py prefers. */
static bool find_record(const struct interpreter *interpreter, char *path, size_t size)
{
    if (!cache_folder(path, size) || (!access(path, F_OK) && !is_private(path)))
        return false;
    const char *parts[] = {interpreter->python, interpreter->package, variable("PYTHONPATH"),
                           strchr(interpreter->python, '/') ? NULL : variable("PATH")};
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        for (const char *byte = parts[i] ? parts[i] : "\n"; *byte; byte++)
            hash = (hash ^ (unsigned char)*byte) * 0x100000001b3;
    size_t length = strlen(path);
    return (size_t)snprintf(path + length, size - length, "/simulator/record-%016llx",
                            (unsigned long long)hash) < size - length;
}

static void read_record(int file, struct record *record)
{
    record->size = 0;
    for (ssize_t count;
         (count = read(file, record->data + record->size, RECORD_CAPACITY - record->size));) {
        if (count > 0)
            record->size += (size_t)count;
        else if (errno != EINTR)
            break;
    }
    record->data[record->size] = 0;
    close(file);
}

static const char *next_field(const struct record *record, size_t *position)
{
    if (*position >= record->size)
        return "";
    const char *field = record->data + *position;
    *position += strlen(field) + 1;
    return field;
}

static bool is_unchanged(const char *path, const char *stamp)
{
    struct stat status;
    char now[64];
    if (stat(path, &status))
        return false;
    snprintf(now, sizeof now, "%lld %lld",
             status.st_mtim.tv_sec * 1000000000ll + status.st_mtim.tv_nsec,
             (long long)status.st_size);
    return !strcmp(now, stamp);
}

/* Null if the record is not whole, or if it is `old` and no longer holds. */
static void *open_recorded(const struct record *record, bool old)
{
    const char *fields[INSTALLATION_FIELDS], *path;
    size_t position = 0;
    for (int i = 0; i < INSTALLATION_FIELDS; i++)
        fields[i] = next_field(record, &position);
    while (strcmp(path = next_field(record, &position), "end")) {
        const char *stamp = next_field(record, &position);
        if (!*path || (old && !is_unchanged(path, stamp)))
            return NULL;
    }
    void *library = dlopen(fields[0], RTLD_NOW | RTLD_LOCAL);
    void (*set_translator)(const char *, const char *, const char *) =
        library ? dlsym(library, "omp2ptxSimSetTranslator") : NULL;
    if (!set_translator)
        return NULL;
    set_translator(fields[1], fields[2], fields[3]);
    return library;
}

/* Leaves what the command printed in `output`: a record, or why there is none. */
static void run_locate(const struct interpreter *interpreter, const char *keep_in,
                       struct record *output)
{
    char script[PATH_MAX];
    snprintf(script, sizeof script, "%s/omp2ptx/sim/__main__.py",
             interpreter->package ? interpreter->package : "");
    const char *by_path[] = {interpreter->python, script, "locate", keep_in, NULL};
    /* -P: a folder named omp2ptx where the program happens to run must not be imported. */
    const char *by_name[] = {interpreter->python, "-Pm", "omp2ptx.sim", "locate", keep_in, NULL};
    int ends[2], error = pipe2(ends, O_CLOEXEC) ? errno : 0;
    if (!error) {
        pid_t child;
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
        error = posix_spawnp(&child, interpreter->python, &actions, NULL,
                             (char **)(interpreter->package ? by_path : by_name), environ);
        posix_spawn_file_actions_destroy(&actions);
        close(ends[1]);
        read_record(ends[0], output);
        while (!error && waitpid(child, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    if (error)
        output->size = (size_t)snprintf(output->data, RECORD_CAPACITY, "cannot run %s: %s",
                                        interpreter->python, strerror(error));
}

static void *open_with(const struct interpreter *interpreter, struct record *record, char *why,
                       size_t why_size)
{
    char path[PATH_MAX];
    bool has_path = find_record(interpreter, path, sizeof path);
    bool is_usable = has_path && is_private(path) && has_room(path);
    int file = is_usable ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    void *library = NULL;
    if (file >= 0) {
        read_record(file, record);
        library = open_recorded(record, true);
    }
    if (library)
        return library;
    run_locate(interpreter, has_path ? path : NULL, record);
    dlerror();
    if ((library = open_recorded(record, false)))
        return library;
    const char *reason = dlerror();
    reason = reason ? reason : record->data;
    int length = (int)strlen(reason);
    snprintf(why, why_size, "the simulator could not be prepared: %.*s",
             length - (length && reason[length - 1] == '\n'), reason);
    return NULL;
}

/* The image's package folder, if the simulator is still in it. */
static const char *recorded_package(const struct omp2ptx_image *image)
{
    char script[PATH_MAX];
    if (!image || !image->package_offset)
        return NULL;
    const char *package = (const char *)image + image->package_offset;
    snprintf(script, sizeof script, "%s/omp2ptx/sim/__main__.py", package);
    return access(script, R_OK) ? NULL : package;
}

void *omp2ptx_open_simulator(const struct omp2ptx_image *image, char *why, size_t why_size)
{
    struct record *record = malloc(sizeof *record);
    struct interpreter interpreter = {.package = NULL};
    const char *named = variable("OMP2PTX_PYTHON"), *package = recorded_package(image);
    void *library = NULL;
    snprintf(why, why_size,
             "the simulator needs the omp2ptx package; put `omp2ptx` on PATH, or "
             "set OMP2PTX_PYTHON to a Python that has it");
    if (!record)
        return NULL;
    if (named)
        snprintf(interpreter.python, sizeof interpreter.python, "%s", named);
    if (named || find_command_interpreter(interpreter.python, sizeof interpreter.python))
        library = open_with(&interpreter, record, why, why_size);
    if (!library && package && (named || image->python_offset)) {
        snprintf(interpreter.python, sizeof interpreter.python, "%s",
                 named ? named : (const char *)image + image->python_offset);
        interpreter.package = package;
        library = open_with(&interpreter, record, why, why_size);
    }
    free(record);
    return library;
}
