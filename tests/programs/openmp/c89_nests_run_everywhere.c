/* test: flags="-std=c89 -pedantic -Wall -Wextra -Wshadow -Werror" */
#include <stdio.h>

int main(void)
{
    int i, j, k, l, count = 0;
#pragma omp target teams distribute collapse(2) reduction(+: count)
    for (i = 0; i < 5; i++)
        for (j = 0; j < 5; j++) {
#pragma omp parallel for collapse(2) reduction(+: count)
            for (k = 0; k < 5; k++)
                for (l = 0; l < 5; l++)
                    count++;
        }
    puts(count == 625 ? "ok" : "wrong");
    return 0;
}
