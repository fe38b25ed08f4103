/* Splits a matrix product over all devices. Each gets some rows of `a` and `c`, and all of `b`,
 * which crosses from the host once and then passes from device to device. Nothing waits until the
 * end, so the devices work at the same time.
 *
 *     OMP2PTX_DEVICE=sim OMP2PTX_SIM_DEVICES=4 omp2ptx run samples/scaling/devices.c
 */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

/* Queues the work for `rows` rows. `b` is the device's own memory. */
static void start_rows(int device, int rows, int n, int depth, const float *a, const float *b,
                       float *c)
{
#pragma omp target enter data device(device) nowait depend(out: c[0]) \
    map(to: a[0:rows * depth]) map(alloc: c[0:rows * n])

#pragma tile device(device) nowait depend(inout: c[0]) is_device_ptr(b)
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k < depth; k++)
                sum += a[i * depth + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
    }

#pragma omp target exit data device(device) nowait depend(inout: c[0]) \
    map(release: a[0:rows * depth]) map(from: c[0:rows * n])
}

/* Returns how many devices shared the work. With none, number 0 is the host. */
int sgemm_on_all(int m, int n, int depth, const float *a, const float *b, float *c)
{
    int count = omp_get_num_devices() > 0 ? omp_get_num_devices() : 1;
    size_t size = sizeof *b * depth * n;
    float *copies[count];
    for (int device = 0; device < count; device++) {
        const float *source = device > 0 ? copies[device - 1] : b;
        int home = device > 0 ? device - 1 : omp_get_initial_device();
        copies[device] = omp_target_alloc(size, device);
        if (!copies[device] ||
            omp_target_memcpy(copies[device], source, size, 0, 0, device, home)) {
            fprintf(stderr, "devices: cannot copy b to device %d\n", device);
            exit(1);
        }
        long first = (long)m * device / count, end = (long)m * (device + 1) / count;
        start_rows(device, end - first, n, depth, a + first * depth, copies[device], c + first * n);
    }
#pragma omp taskwait
    for (int device = 0; device < count; device++)
        omp_target_free(copies[device], device);
    return count;
}

int main(void)
{
    enum { M = 50, N = 72, DEPTH = 36 };
    static float a[M][DEPTH], b[DEPTH][N], c[M][N];
    for (int k = 0; k < DEPTH; k++) {
        for (int i = 0; i < M; i++)
            a[i][k] = (i + 2 * k) % 7;
        for (int j = 0; j < N; j++)
            b[k][j] = (3 * j + k) % 5;
    }

    int count = sgemm_on_all(M, N, DEPTH, *a, *b, *c);

    for (int i = 0; i < M; i++) {
        for (int j = 0; j < N; j++) {
            float wanted = 0;
            for (int k = 0; k < DEPTH; k++)
                wanted += a[i][k] * b[k][j];
            if (c[i][j] != wanted) {
                printf("devices: c[%d][%d] is %g, not %g\n", i, j, c[i][j], wanted);
                return 1;
            }
        }
    }
    printf("devices: %d x %d x %d in %d parts\nok\n", M, N, DEPTH, count);
    return 0;
}
