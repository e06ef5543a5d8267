/* Simulators in a library of their own. */
#include <bandhpc.h>

int line(const double *theta, double *outputs, MPI_Comm team, void *x) {
    for (int point = 0; point < 4; point++) outputs[point] = theta[0] * ((const double *)x)[point] + theta[1];
    return 0;
}

int raised_line(const double *theta, double *outputs, MPI_Comm team, void *x) {
    return line((const double[]){theta[0], theta[1] + 1}, outputs, team, x);
}
