#!/bin/sh
# gcc compiles and links a library and a program, which then runs.
set -eu

echo 'double twice(double x) { return 2 * x; }' >twice.c
cat >main.c <<'END'
#include <math.h>
#include <stdio.h>
double twice(double);
int main(void) { printf("%.4f\n", sqrt(twice(1))); }
END
gcc -O2 -pipe -shared -fPIC -o libtwice.so twice.c
gcc -O2 -o main main.c -L. -ltwice -lm
LD_LIBRARY_PATH=. ./main
sha256sum main libtwice.so
