// OpenMP loops, tasks and locks: on libgomp when built by gcc, and on libomp when built by clang.
// also: clang
// flags: -fopenmp
#include "check.h"
#include <omp.h>

static long fibonacci(int n) {
    if (n < 2) return n;
    long a, b;
#pragma omp task shared(a) if (n > 10)
    a = fibonacci(n - 1);
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

static void compute(void) {
    enum { SIZE = 1 << 20 };
    long sum = 0, entered = 0, tasks = 0;
    for (int step = 0; step < 4; step++) {
        long *temporary = malloc(SIZE * sizeof *temporary);
#pragma omp parallel num_threads(4)
        {
#pragma omp for schedule(dynamic, 4096)
            for (long i = 0; i < SIZE; i++) temporary[i] = i * i % 1009 + step;
#pragma omp for reduction(+ : sum)
            for (long i = 0; i < SIZE; i++) sum += temporary[SIZE - 1 - i];
#pragma omp critical
            entered++;
#pragma omp single
            tasks += fibonacci(18);
        }
        free(temporary);
    }
    printf("sum %ld, entered %ld, tasks %ld\n", sum, entered, tasks);
}

// By default there is a thread for each CPU, and binding puts each on its own.
static void bind(void) {
    cpu_set_t used = {};
#pragma omp parallel
#pragma omp critical
    CPU_SET(sched_getcpu(), &used);
    EQ(CPU_COUNT(&used), atoi(getenv("CPUS")));
}

int main(int count, char **arguments) {
    if (count > 1) return bind(), 0;
    cpu_set_t allowed;
    OK(sched_getaffinity(0, sizeof allowed, &allowed));
    char *variables[] = {"OMP_PROC_BIND=true", "OMP_PLACES=threads", TEXT("CPUS=%d", CPU_COUNT(&allowed)), NULL};
    CHILD_PASSES(OK(execle(*arguments, *arguments, "bind", NULL, variables)));
    EQ(omp_get_num_procs(), CPU_COUNT(&allowed));
    compute();
}
