// Half the ranks calibrate a simulator that takes two ranks a call, within a budget of calls, while the others
// count primes. Run it on 4 ranks or more.
#include <bandhpc.h>

#include <array>
#include <exception>
#include <iostream>
#include <memory>
#include <vector>

namespace {

// The distance that a body has gone by each time, from its first speed and its acceleration.
class Motion {
  public:
    const std::vector<double> times{1, 2, 3, 4};

    // Each rank of the team integrates the speed over its share of the steps.
    void distances(double speed, double acceleration, double *outputs, MPI_Comm team) const {
        int rank, size;
        MPI_Comm_rank(team, &rank);
        MPI_Comm_size(team, &size);
        std::vector<double> shares;
        for (const double time : times) {
            const double width = time / steps;
            double share = 0;
            for (int step = rank; step < steps; step += size)
                share += (speed + acceleration * (step + 0.5) * width) * width;
            shares.push_back(share);
        }
        MPI_Reduce(shares.data(), outputs, static_cast<int>(shares.size()), MPI_DOUBLE, MPI_SUM, 0, team);
    }

  private:
    static constexpr int steps = 1000;
};

// No exception may pass through the library.
int simulate(const double *theta, double *outputs, MPI_Comm team, void *motion) noexcept {
    try {
        static_cast<const Motion *>(motion)->distances(theta[0], theta[1], outputs, team);
        return 0;
    } catch (const std::exception &error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}

int fit(MPI_Comm comm, int rank) {
    Motion motion;
    const std::array measured{2.1, 5.8, 12.1, 19.9}, sd{0.2, 0.2, 0.3, 0.3};
    const std::array speed{0.0, 2.0}, acceleration{1.0, 2.0};
    const int size = static_cast<int>(measured.size());

    bandhpc_calibration *calibration;
    int status = bandhpc_create(comm, &calibration);
    const std::unique_ptr<bandhpc_calibration, decltype(&bandhpc_destroy)> owner(calibration, bandhpc_destroy);
    if (status == BANDHPC_SUCCESS) {
        bandhpc_set_simulator(calibration, simulate, 2, size, &motion);
        bandhpc_add_parameter(calibration, "v₀", "normal", "mean sd", 2, speed.data());
        bandhpc_add_parameter(calibration, "a", "normal", "mean sd", 2, acceleration.data());
        bandhpc_set_data(calibration, size, measured.data(), sd.data());
        bandhpc_set_integer(calibration, "ranks", 2);
        bandhpc_set_integer(calibration, "budget", 60);
        bandhpc_set_integer(calibration, "seed", 1);
        status = bandhpc_calibrate(calibration);
    }
    if (rank == 0 && status == BANDHPC_SUCCESS) {
        bandhpc_result result;
        bandhpc_get_result(calibration, 0, &result);
        std::cout << result.summary << '\n';
    } else if (rank == 0) {
        std::cerr << bandhpc_message() << '\n';
    }
    return status;
}

int count_primes(MPI_Comm comm, int rank) {
    int size, own = 0, all;
    MPI_Comm_size(comm, &size);
    for (int number = 2 + rank; number < 100000; number += size) {
        int divisor = 2;
        while (divisor * divisor <= number && number % divisor != 0) divisor++;
        own += divisor * divisor > number;
    }
    MPI_Allreduce(&own, &all, 1, MPI_INT, MPI_SUM, comm);
    return all;
}

}  // namespace

int main(int argc, char **argv) {
    int world_rank, world_size, rank, status = 0, primes = 0;
    MPI_Comm half;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    const bool fits = 2 * world_rank < world_size;
    MPI_Comm_split(MPI_COMM_WORLD, fits, world_rank, &half);
    MPI_Comm_rank(half, &rank);

    if (fits)
        status = fit(half, rank);
    else
        primes = count_primes(half, rank);
    MPI_Bcast(&primes, 1, MPI_INT, world_size - 1, MPI_COMM_WORLD);
    if (world_rank == 0) std::cout << "The other half found " << primes << " primes\n";

    MPI_Comm_free(&half);
    MPI_Finalize();
    return status;
}
