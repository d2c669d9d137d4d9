/* Prints the GFLOP/s of one core at its best: independent multiply-adds, all in registers.
 * It is compiled once for each instruction set. */
#include <stdio.h>
#include <time.h>

enum { N_CHAINS = 12, N_TURNS = 2000000, N_ROUNDS = 20 };

typedef float Vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));

static volatile Vector seed;

static double time_round(void)
{
    Vector sums[N_CHAINS], factor = seed;
    struct timespec start, end;

    for (int i = 0; i < N_CHAINS; i++)
        sums[i] = seed;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int turn = 0; turn < N_TURNS; turn++)
#pragma GCC unroll N_CHAINS
        for (int i = 0; i < N_CHAINS; i++)
            sums[i] = sums[i] * factor + factor;
    for (int i = 0; i < N_CHAINS; i++)
        seed = sums[i];
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
}

int main(void)
{
    size_t n_lanes = sizeof(Vector) / sizeof(float);
    double best_ns = time_round();

    for (int round = 1; round < N_ROUNDS; round++) {
        double ns = time_round();

        best_ns = ns < best_ns ? ns : best_ns;
    }
    printf("%.1f\n", 2.0 * N_CHAINS * N_TURNS * (double)n_lanes / best_ns);
    return 0;
}
