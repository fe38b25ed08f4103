/* Subscripts and bounds of every form that the analysis reads. Nearly none needs a clause. */
#include "compare.h"

struct matrix { int rows, columns, stride; float *data; };
struct point { float x, y, z; };
struct vector { int count; float values[40]; };

static int at(const struct matrix *m, int i, int j) { return i * m->stride + j; }

static int clamp(int x, int low, int high)
{
    if (x < low)
        return low;
    return x > high ? high : x;
}

static float dot(const float *x, const float *y, int n)
{
    float sum = 0;
    for (int i = 0; i < n; i++)
        sum += x[i] * y[i];
    return sum;
}

static void nests(int m, int n, int ld)
{
    COMPARE(, for (int j = 0; j < n; j++) for (int i = m - 1; i >= 0; i--) c[i * ld + j] = a[j * m + i];);
    COMPARE(, for (int i = 0; i < m; i++) {
        const float *row = a + i * ld;
        float *out = &c[i * ld];
        for (int j = 1; j < n; j++)
            out[j] = out[j - 1] + row[j];
    });
    COMPARE(, for (int i = 1; i < m; i++) for (int j = 0; j < n; j += 2) c[i * ld + j] += c[(i - 1) * ld + j];);
    COMPARE(, for (int i = 0; i < m; i++) for (int j = i + 1; j < m; j++) {
        float upper = c[i * m + j];
        c[i * m + j] = c[j * m + i];
        c[j * m + i] = upper;
    });
    COMPARE(, for (int i = 0; i < m; i++) {
        for (int j = 0; j < n; j++)
            c[i * ld + j] = 0;
        for (int k = 0; k <= i; k++) {
            float factor = a[i * m + k];
            for (int j = 0; j < n; j++)
                c[i * ld + j] += factor * b[k * n + j];
        }
    });
    COMPARE(, for (int y = 0; y < m; y++) for (int x = 0; x < n; x++)
        c[y * n + x] = a[clamp(y - 1, 0, m - 1) * n + clamp(x + 1, 0, n - 1)] + b[(x + 1) % n];);
    COMPARE(, for (int i = 0; i < m * n; i++) c[i / n * ld + i % n] = a[i >> 1] + b[i & 3];);
    COMPARE(, for (unsigned i = 1; i < (unsigned)n; i++) c[i + 0xffffffffu] = a[(unsigned char)(i + 250)];);
    COMPARE(, for (float *p = c; p < c + n; p++) *p *= 2;);
    COMPARE(, for (int i = 0; i < m; i++) for (int j = 0; j < m; j++) {
        if (i == j || a[i] < 0)
            continue;
        c[i * m + j] = dot(a + i * n, b + j * n, n);
    });

    COMPARE(, for (int i = 0; i < m; i++) {
        float *out = c + i * ld;
        for (int j = 0; j < n && j <= 2 * i; j++)
            *out++ = a[j];
    });
    COMPARE(, for (int i = 0; i < n; i++) switch (i % 4) {
        case 0: c[i] = 1; /* fall through */
        case 2: b[i] += 2; break;
        default: c[i] = a[i];
    });
    COMPARE(, for (int y = 1; y < m; y++) for (int x = 1; x < n; x++)
        if ((x + y) % 2 == 0)
            c[y * ld + x] = c[y * ld + x - 1] + c[(y - 1) * ld + x];);
    /* The first loop over j has no iterations unless m is large, but the second has. */
    COMPARE(, for (int i = 0; i < m; i++) {
        for (int k = 0; k < m - 5; k++)
            for (int j = 0; j < n; j++)
                c[i * ld + j] += a[k];
        for (int j = 0; j < n; j++)
            c[i * ld + j] *= 2;
    });

    struct matrix view = {m, n, ld, c}, *shape = &view;
    COMPARE(, for (int i = 0; i < view.rows; i++) for (int j = 0; j < shape->columns; j++)
        shape->data[at(shape, i, j)] = i - j;);
    struct point *points = (struct point *)c;
    COMPARE(, for (int i = 1; i < n; i++) points[i].x = points[i - 1].y + points[i].z;);

    double length = n, width = 1.5;
    COMPARE(, for (int i = 0; i < (int)(length / width); i++) c[i] = i;);
    COMPARE(, for (int i = 0; i < n; i++) { c[0] += a[i]; c[1] += a[i] * a[i]; });
    struct vector vector = {n}, *v = &vector;
#pragma tile
    for (int i = 0; i < v->count; i++)
        v->values[i] = i + 1;
    CHECK(vector.values[n] == 0 && (n == 0 || vector.values[n - 1] == n));
    const int *count = &vector.count;
    COMPARE(map(c[0:40]), for (int i = 0; i < count[0]; i++) c[i] += i;);

    const float *part = a + 100, *end = a + 100 + n;
    COMPARE(, for (int i = 0; i < m; i++) c[i] = part[i] + (part - a) + (end - part) + (part + i < end););
    COMPARE(, for (int i = 0; i < end - part; i++) c[i] = (size_t)&part[i] % 4093;);
    COMPARE(, for (int i = 0; i < m; i++) {
        const float *last = NULL;
        for (const float *p = part; p != end; p++)
            last = *p == b[i] ? p : last;
        c[i] = last ? last - a : -1;
    });
}

int main(void)
{
    nests(0, 0, 0);
    nests(1, 1, 1);
    nests(3, 0, 2);
    nests(13, 37, 41);
    return finish();
}
