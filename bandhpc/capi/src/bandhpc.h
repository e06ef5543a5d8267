/* bandhpc from C and C++: Bayesian calibration of a simulator on the ranks of a communicator.
 *
 * Text is UTF-8. Text and arrays that are passed in are copied. Functions that return an int return a
 * bandhpc_status, and bandhpc_message() then says what went wrong. */
#ifndef BANDHPC_H
#define BANDHPC_H

#include <mpi.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The same numbers as the exit status of the bandhpc command. */
enum bandhpc_status {
    BANDHPC_SUCCESS = 0,
    BANDHPC_FAILURE = 1, /* the simulator or the run failed */
    BANDHPC_BAD_INPUT = 2,
    BANDHPC_NOT_CONVERGED = 3, /* there is a result, whose warnings say why not to trust it */
    BANDHPC_STOPPED = 4        /* the same calls resume from what was saved */
};

typedef struct bandhpc_calibration bandhpc_calibration;

/* Fills `outputs` for one `theta`, and returns 0, or any other number for a failure. It must not throw or longjmp.
 * `team` is MPI_COMM_SELF. With the option "ranks" it has that many ranks, which are all called with the same
 * theta, and of which the first gives the outputs. */
typedef int (*bandhpc_simulator)(const double *theta, double *outputs, MPI_Comm team, void *user_data);

/* Equal on every rank. Its pointers last until the calibration is run again or destroyed. */
typedef struct bandhpc_result {
    /* Of the whole calibration: */
    int converged;
    const char *warnings; /* one a line */
    const char *summary;
    int models;
    /* Of the model that was asked for: */
    const char *name;
    double probability;
    double log_evidence, log_evidence_error;
    int64_t seed;
    int parameters, chains;
    int draws;                /* of all chains together, which follow one another */
    const char *const *names; /* [parameters] */
    const double *theta;      /* [draws][parameters] */
} bandhpc_result;

/* Collective over `comm`, after MPI_Init. If it fails, *calibration is NULL. */
int bandhpc_create(MPI_Comm comm, bandhpc_calibration **calibration);

/* Collective. NULL is allowed. */
int bandhpc_destroy(bandhpc_calibration *calibration);

/* The functions that describe the problem send no messages, and every rank calls them alike.
 * If one fails on any rank, calibrating fails on all of them, so it is enough to check there. */

int bandhpc_set_simulator(bandhpc_calibration *calibration, bandhpc_simulator simulator, int parameters,
                          int outputs, void *user_data);

/* The next entry of theta. `family` and `keys` are those of a study file's priors, with a value for each key:
 * bandhpc_add_parameter(calibration, "slope", "uniform", "min max", 2, (double[]){0, 5}). */
int bandhpc_add_parameter(bandhpc_calibration *calibration, const char *name, const char *family,
                          const char *keys, int count, const double *values);

/* Measurements y[size], with independent errors sd[size] or a covariance cov[size][size]. */
int bandhpc_set_data(bandhpc_calibration *calibration, int size, const double *y, const double *sd);
int bandhpc_set_correlated_data(bandhpc_calibration *calibration, int size, const double *y, const double *cov);

/* "seed", "ess", "chains", "max_calls", "tiles", "matrix_ranks", "ranks", "vectorized"; and to refine, "budget",
 * "initial", "batch", "check". */
int bandhpc_set_integer(bandhpc_calibration *calibration, const char *option, int64_t value);

/* "output", "name", "version", and "on_failure", which is "raise" or "reject". */
int bandhpc_set_text(bandhpc_calibration *calibration, const char *option, const char *value);

/* Collective, and every rank returns the same status. */
int bandhpc_calibrate(bandhpc_calibration *calibration);

/* The same, for the problem that a study file states. Its simulator = "host" is the one set above. */
int bandhpc_calibrate_study(bandhpc_calibration *calibration, const char *file);

/* After BANDHPC_SUCCESS or BANDHPC_NOT_CONVERGED, on any rank. Models count from 0. */
int bandhpc_get_result(bandhpc_calibration *calibration, int model, bandhpc_result *result);

/* Why this thread's latest call that did not succeed returned what it did. It lasts until the next such call. */
const char *bandhpc_message(void);

#ifdef __cplusplus
}
#endif
#endif
