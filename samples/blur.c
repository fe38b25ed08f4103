/* Averages each pixel with its 5 x 5 neighbours. A tile is read once, with its halo; the border of
 * `out` is never written, so it is not copied back either. */
#include <stdio.h>

void blur(int height, int width, const float in[height][width], float out[height][width])
{
#pragma tile
    for (int y = 2; y < height - 2; y++) {
        for (int x = 2; x < width - 2; x++) {
            float sum = 0;
            for (int dy = -2; dy <= 2; dy++)
                for (int dx = -2; dx <= 2; dx++)
                    sum += in[y + dy][x + dx];
            out[y][x] = sum / 25;
        }
    }
}

int main(void)
{
    enum { HEIGHT = 50, WIDTH = 140 };
    static float in[HEIGHT][WIDTH], out[HEIGHT][WIDTH];
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            in[y][x] = (float)(3 * y + x);

    blur(HEIGHT, WIDTH, in, out);

    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            int is_inside = y >= 2 && y < HEIGHT - 2 && x >= 2 && x < WIDTH - 2;
            if (out[y][x] != (is_inside ? in[y][x] : 0)) { /* a slope is its own average */
                printf("blur: out[%d][%d] is %g\n", y, x, out[y][x]);
                return 1;
            }
        }
    }
    printf("blur: %d x %d\nok\n", HEIGHT, WIDTH);
    return 0;
}
