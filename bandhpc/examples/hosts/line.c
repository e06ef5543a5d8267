/* Half the ranks fit a straight line, while the others integrate for pi. Run it on 2 ranks or more. */
#include <bandhpc.h>
#include <stdio.h>

enum { POINTS = 4, STEPS = 1000000 };

static int line(const double *theta, double *outputs, MPI_Comm team, void *user_data) {
    const double *x = user_data;
    (void)team;
    for (int point = 0; point < POINTS; point++) outputs[point] = theta[0] * x[point] + theta[1];
    return 0;
}

static int fit(MPI_Comm comm, int rank) {
    double x[POINTS] = {0, 1, 2, 4};
    const double y[POINTS] = {1.1, 2.9, 5.2, 8.8}, sd[POINTS] = {0.2, 0.2, 0.2, 0.3};

    bandhpc_calibration *calibration;
    int status = bandhpc_create(comm, &calibration);
    if (status == BANDHPC_SUCCESS) {
        /* bandhpc_calibrate reports a mistake in any of these. */
        bandhpc_set_simulator(calibration, line, 2, POINTS, x);
        bandhpc_add_parameter(calibration, "slope", "normal", "mean sd", 2, (double[]){1, 3});
        bandhpc_add_parameter(calibration, "offset", "normal", "mean sd", 2, (double[]){0, 2});
        bandhpc_set_data(calibration, POINTS, y, sd);
        bandhpc_set_integer(calibration, "seed", 1);
        status = bandhpc_calibrate(calibration);
    }
    if (rank == 0 && status == BANDHPC_SUCCESS) {
        bandhpc_result result;
        bandhpc_get_result(calibration, 0, &result);
        int steep = 0;
        for (int draw = 0; draw < result.draws; draw++) steep += result.theta[draw * result.parameters] > 2;
        printf("%s\nP(%s > 2) = %.4f\n", result.summary, result.names[0], (double)steep / result.draws);
    } else if (rank == 0) {
        fprintf(stderr, "%s\n", bandhpc_message());
    }
    bandhpc_destroy(calibration);
    return status;
}

static double integrate(MPI_Comm comm, int rank) {
    int size;
    double share = 0, pi;
    MPI_Comm_size(comm, &size);
    for (int step = rank; step < STEPS; step += size) {
        const double x = (step + 0.5) / STEPS;
        share += 4 / (1 + x * x) / STEPS;
    }
    MPI_Allreduce(&share, &pi, 1, MPI_DOUBLE, MPI_SUM, comm);
    return pi;
}

int main(int argc, char **argv) {
    int world_rank, world_size, rank, status = 0;
    double pi = 0;
    MPI_Comm half;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    const int fits = 2 * world_rank < world_size;
    MPI_Comm_split(MPI_COMM_WORLD, fits, world_rank, &half);
    MPI_Comm_rank(half, &rank);

    if (fits)
        status = fit(half, rank);
    else
        pi = integrate(half, rank);
    MPI_Bcast(&pi, 1, MPI_DOUBLE, world_size - 1, MPI_COMM_WORLD);
    if (world_rank == 0) printf("The other half found pi = %.8f\n", pi);

    MPI_Comm_free(&half);
    MPI_Finalize();
    return status;
}
