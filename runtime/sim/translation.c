/* Finds the native translation of a PTX text in the cache, or has Python make it. */
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device.h"

extern char **environ;

static const char *translator_python, *translator_script, *translation_folder;

/* Whoever opens the driver says how to run the translator and where its results are kept. */
EXPORT void omp2ptxSimSetTranslator(const char *python, const char *script, const char *folder)
{
    translator_python = intern(python);
    translator_script = intern(script);
    translation_folder = intern(folder);
}

/* Whether the file ends in the Adler-32 sum of the rest. dlopen crashes on one that is cut short.
 */
static bool is_intact(const char *path)
{
    enum { MODULUS = 65521, CHUNK = 4096, SUM_BYTES = 4 };
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    long remaining = fseek(file, -SUM_BYTES, SEEK_END) ? -1 : ftell(file);
    rewind(file);
    unsigned char chunk[CHUNK];
    uint32_t low = 1, high = 0, recorded;
    for (size_t size = 1; remaining > 0 && size; remaining -= size) {
        size = fread(chunk, 1, remaining < CHUNK ? remaining : CHUNK, file);
        for (size_t i = 0; i < size; i++)
            high += low += chunk[i];
        low %= MODULUS;
        high %= MODULUS;
    }
    bool whole = !remaining && fread(&recorded, SUM_BYTES, 1, file);
    fclose(file);
    return whole && be32toh(recorded) == (high << 16 | low);
}

/* A translation carries its PTX, so that a clash of hashes cannot run the wrong code. */
static void *open_if_current(const char *path, const char *ptx)
{
    void *library = is_intact(path) ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library)
        return NULL;
    const struct module_entry *entry = dlsym(library, "sim_module");
    if (entry && !strcmp(entry->ptx, ptx))
        return library;
    dlclose(library);
    return NULL;
}

static int file_holding(const char *text)
{
    int file = memfd_create("omp2ptx-ptx", MFD_CLOEXEC);
    size_t size = strlen(text);
    for (size_t done = 0; file >= 0 && done < size;) {
        ssize_t written = pwrite(file, text + done, size - done, done);
        if (written < 0) {
            close(file);
            return -1;
        }
        done += written;
    }
    return file;
}

static void read_all(int file, struct text *text)
{
    char buffer[1024];
    for (ssize_t size; (size = read(file, buffer, sizeof buffer));) {
        if (size > 0)
            text_add(text, "%.*s", (int)size, buffer);
        else if (errno != EINTR)
            break;
    }
    while (text->length && text->data[text->length - 1] == '\n')
        text->data[--text->length] = 0;
}

/* The translator reads PTX on its standard input; whatever it prints is a complaint. */
static void run_translator(const char *ptx, const char *mode, const char *path, struct text *output)
{
    int input = file_holding(ptx), ends[2];
    if (input < 0 || pipe2(ends, O_CLOEXEC)) {
        text_add(output, "cannot start the PTX translator: %s", strerror(errno));
        if (input >= 0)
            close(input);
        return;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], 1);
    posix_spawn_file_actions_adddup2(&actions, ends[1], 2);
    const char *command[] = {translator_python, translator_script, "translate", mode, path, NULL};
    pid_t child;
    int error = posix_spawn(&child, command[0], &actions, NULL, (char **)command, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(input);
    close(ends[1]);
    if (error) {
        text_add(output, "cannot run %s: %s", command[0], strerror(error));
    } else {
        read_all(ends[0], output);
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    close(ends[0]);
}

void *open_translation(const char *ptx, const struct options *options, struct text *complaint)
{
    static const char *const modes[2][2] = {{"plain", "step"}, {"check", "check-step"}};
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!translation_folder) {
        text_add(complaint, "the simulator's driver was opened without a translator");
        return NULL;
    }
    const char *mode = modes[options->check][options->trace || options->stats];
    struct text path = {0};
    text_add(&path, "%s/%016lx-%s.so", translation_folder, hash_bytes(0, ptx, strlen(ptx)), mode);
    pthread_mutex_lock(&lock);
    void *library = open_if_current(path.data, ptx);
    if (!library) {
        run_translator(ptx, mode, path.data, complaint);
        library = open_if_current(path.data, ptx);
    }
    if (!library && !complaint->length) {
        const char *why = dlerror();
        text_add(complaint, "the PTX translator left no result: %s", why ? why : path.data);
    }
    pthread_mutex_unlock(&lock);
    free(path.data);
    return library;
}
