/* What the library's files share. */
#ifndef BANDHPC_INTERNAL_H
#define BANDHPC_INTERNAL_H

#include <Python.h> /* first, because it asks for the GNU extensions */

#include <fenv.h>
#include <signal.h>

/* Only these are exported, so that no name below can clash with one of the host's. */
#pragma GCC visibility push(default)
#include "bandhpc.h"

/* The Fortran module's own entries: it has integers for communicators, and knows each array's size. */
typedef int (*bandhpc_fortran_simulator)(const double *theta, double *outputs, int team, void *user_data);
int bandhpc_fortran_create(int comm, bandhpc_calibration **calibration);
int bandhpc_fortran_set_simulator(bandhpc_calibration *calibration, bandhpc_fortran_simulator simulator,
                                  int parameters, int outputs, void *user_data);
int bandhpc_fortran_set_data(bandhpc_calibration *calibration, int size, const double *y, int errors,
                             const double *sd);
int bandhpc_fortran_set_correlated_data(bandhpc_calibration *calibration, int size, const double *y, int rows,
                                        int columns, const double *cov);
#pragma GCC visibility pop

/* message.c */

/* Sets the message, and returns `status`. */
int report(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Collective: the status and message of the lowest rank that has failed. */
int agree(int status, MPI_Comm comm);

/* host_state.c: what Python and its libraries would change, or could not bear */

typedef struct {
    fenv_t floating_point;
    struct sigaction signals[NSIG];
} host_state;

void set_host_aside(host_state *state);
void restore_host(const host_state *state);

/* loaded.c: the executable and the libraries in this process */

int refuse_second_mpi(void);
int refuse_foreign_mpi4py(const char *bindings_file);
void locate_function(void *function, const char **file, size_t *offset);
void share_python_symbols(void);

/* interpreter.c */

/* Both need the host set aside, and the second needs the GIL. */
int start_python(void);
int report_python_error(void);

/* simulator.c */

typedef struct {
    bandhpc_simulator c; /* one of these two */
    bandhpc_fortran_simulator fortran;
    int parameters, outputs;
    void *user_data;
    const host_state *host;
} host_function;

/* A Python function that calls `function` for each row of a batch. */
PyObject *batch_runner(host_function function);

#endif
