/* What these programs share. Each defines functions of checks, and has `main` run them in a region.
   Run on the host, the same checks hold the expectations to the host compiler. */
#include <stdio.h>

#pragma omp declare target
static int failures;
#pragma omp end declare target

#define CHECK(...)                                                       \
    do {                                                                 \
        if (!(__VA_ARGS__)) {                                            \
            printf("line %d: %s\n", __LINE__, #__VA_ARGS__);             \
            failures++;                                                  \
        }                                                                \
    } while (0)

/* The value, hidden from the optimiser so that the device has to compute with it. */
#define V(...) __extension__({ volatile __typeof__(__VA_ARGS__) hidden_ = (__VA_ARGS__); hidden_; })

#define HAS_TYPE(x, T) __builtin_types_compatible_p(__typeof__(x), T)
#define COUNT(array) (int)(sizeof(array) / sizeof(array)[0])

#define ON_DEVICE(...) _Pragma("omp target") { __VA_ARGS__; }

static int verdict(void)
{
    int on_host = failures;
#pragma omp target update from(failures)
    puts(failures || on_host ? "failed" : "ok");
    return failures || on_host;
}
