/* A host that plays the scenarios named by its arguments. Each rank records what it was told in <rank>.jsonl. */
#define _GNU_SOURCE
#include <bandhpc.h>
#include <dirent.h>
#include <fenv.h>
#include <locale.h>
#include <malloc.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

int line(const double *theta, double *outputs, MPI_Comm team, void *x);
int raised_line(const double *theta, double *outputs, MPI_Comm team, void *x);

enum { TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

static double x[] = {0, 1, 2, 4}, y[] = {1.1, 2.9, 5.2, 8.8}, sd[] = {0.2, 0.2, 0.2, 0.3};
static int rank;
static FILE *records;
static bandhpc_calibration *calibration;

static void write_text(const char *text) {
    fputc('"', records);
    for (const unsigned char *each = (const unsigned char *)text; *each; each++)
        fprintf(records, *each < ' ' || *each == '"' || *each == '\\' ? "\\u%04x" : "%c", *each);
    fputc('"', records);
}

static void note(const char *label, long number) { fprintf(records, "[\"%s\", %ld]\n", label, number); }

static void record(const char *label, int status) {
    bandhpc_result result;
    fprintf(records, "[\"%s\", {\"status\": %d, \"message\": ", label, status);
    write_text(status ? bandhpc_message() : "");
    if (bandhpc_get_result(calibration, 0, &result) == BANDHPC_SUCCESS) {
        fprintf(records, ", \"converged\": %d, \"log_evidence\": %.17g, \"log_evidence_error\": %.17g", result.converged,
                result.log_evidence, result.log_evidence_error);
        fprintf(records, ", \"seed\": %ld, \"chains\": %d, \"summary\": ", (long)result.seed, result.chains);
        write_text(result.summary);
        fputs(", \"warnings\": ", records);
        write_text(result.warnings);
        fputs(", \"names\": [", records);
        for (int column = 0; column < result.parameters; column++) {
            fputs(column ? "," : "", records);
            write_text(result.names[column]);
        }
        fputs("], \"theta\": [", records);
        for (int entry = 0; entry < result.draws * result.parameters; entry++)
            fprintf(records, "%s%.17g", entry ? "," : "", result.theta[entry]);
        fputs("]", records);
    }
    fputs("}]\n", records);
}

static void start_over(bandhpc_simulator simulator) {
    bandhpc_destroy(calibration);
    bandhpc_create(MPI_COMM_WORLD, &calibration);
    if (simulator) bandhpc_set_simulator(calibration, simulator, 2, 4, x);
}

static void describe_line(bandhpc_simulator simulator) {
    start_over(simulator);
    bandhpc_add_parameter(calibration, "η/s", "normal", "mean sd", 2, (double[]){1, 3});
    bandhpc_add_parameter(calibration, "offset", "normal", "sd, mean", 2, (double[]){2, 0});
    bandhpc_set_data(calibration, 4, y, sd);
    bandhpc_set_integer(calibration, "seed", 5);
}

static int fails_when_steep(const double *theta, double *outputs, MPI_Comm team, void *x) {
    line(theta, outputs, team, x);
    return theta[0] > 2 ? 7 : 0;
}

static int fails_on_rank_1(const double *theta, double *outputs, MPI_Comm team, void *x) {
    return rank == 1 ? 9 : line(theta, outputs, team, x);
}

/* Only the last member knows the outputs, and only it fails. */
static int team_fails_when_steep(const double *theta, double *outputs, MPI_Comm team, void *x) {
    const int status = rank == 1 ? fails_when_steep(theta, outputs, team, x) : 0;
    MPI_Bcast(outputs, 4, MPI_DOUBLE, 1, team);
    return status;
}

static int deserts_its_team(const double *theta, double *outputs, MPI_Comm team, void *x) {
    if (rank == 1) return 3;
    return MPI_Bcast(outputs, 4, MPI_DOUBLE, 1, team);
}

static int sets_nothing(const double *theta, double *outputs, MPI_Comm team, void *x) { return 0; }

static int destroys_its_caller(const double *theta, double *outputs, MPI_Comm team, void *x) {
    return 10 + bandhpc_destroy(calibration);
}

static int needs_traps(const double *theta, double *outputs, MPI_Comm team, void *x) {
    return fegetexcept() == TRAPS ? line(theta, outputs, team, x) : 1;
}

static void ignore(int number) { (void)number; }

/* As text, to compare. */
static void describe_process(char *text) {
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
    text += sprintf(text, "%s %d %d %zu %d", setlocale(LC_ALL, NULL), fegetexcept(), fetestexcept(FE_ALL_EXCEPT),
                    __fbufsize(stdout), handler == MPI_ERRORS_ARE_FATAL);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        text += sprintf(text, " %p", (void *)action.sa_handler);
    }
}

static void answers(void) {
    static char buffer[12345], before[2000], after[2000];
    int sent = 40 + rank, received = 0;
    MPI_Request request;
    MPI_Isend(&sent, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    signal(SIGINT, SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGTERM, ignore);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(TRAPS);
    describe_process(before);
    describe_line(needs_traps);
    const int status = bandhpc_calibrate(calibration);
    describe_process(after);
    fedisableexcept(TRAPS);
    record("line", status);
    fprintf(records, "[\"process\", [\"%s\", \"%s\"]]\n", before, after);
    MPI_Recv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    note("message in flight", received);

    double cov[4][4];
    for (int row = 0; row < 4; row++)
        for (int column = 0; column < 4; column++) cov[row][column] = 0.05 + (row == column) * sd[row] * sd[row];
    bandhpc_set_simulator(calibration, line, 2, 4, x);
    bandhpc_set_correlated_data(calibration, 4, y, &cov[0][0]);
    bandhpc_set_integer(calibration, "ess", 2000);
    bandhpc_set_text(calibration, "output", "résultat.nc");
    record("correlated", bandhpc_calibrate(calibration));
    bandhpc_set_simulator(calibration, raised_line, 2, 4, x);
    record("changed", bandhpc_calibrate(calibration));

    describe_line(fails_when_steep);
    record("raised", bandhpc_calibrate(calibration));
    bandhpc_set_text(calibration, "on_failure", "reject");
    record("rejected", bandhpc_calibrate(calibration));

    describe_line(team_fails_when_steep);
    bandhpc_set_integer(calibration, "ranks", 2);
    bandhpc_set_integer(calibration, "vectorized", 1);
    bandhpc_set_text(calibration, "on_failure", "reject");
    record("rejected by a team", bandhpc_calibrate(calibration));

    start_over(line);
    record("study", bandhpc_calibrate_study(calibration, "line.toml"));
    record("stopped", bandhpc_calibrate_study(calibration, "hurried.toml"));
    record("average", bandhpc_calibrate_study(calibration, "average.toml"));
    bandhpc_result second;
    if (bandhpc_get_result(calibration, 1, &second) == BANDHPC_SUCCESS) {
        note("models", second.models);
        note("millionths of the second", (long)(1e6 * second.probability));
    }
    fputs("after the study\n", stderr);
    describe_line(line);
    bandhpc_set_integer(calibration, "max_calls", 1);
    bandhpc_set_integer(calibration, "ess", 100000);
    record("cut short", bandhpc_calibrate(calibration));
}

/* Records the calibration of a line after `change`. */
#define REFUSAL(label, change) (describe_line(line), (change), record(label, bandhpc_calibrate(calibration)))

static void refusals(void) {
    const double range[] = {1, 0};
    bandhpc_result result;
    record("null communicator", bandhpc_create(MPI_COMM_NULL, &calibration));
    record("no calibration", bandhpc_set_integer(NULL, "seed", 1));
    start_over(NULL);
    record("no simulator", bandhpc_calibrate(calibration));
    record("no result", bandhpc_get_result(calibration, 0, &result));
    record("study without a simulator", bandhpc_calibrate_study(calibration, "line.toml"));
    record("at once", bandhpc_set_integer(calibration, "sead", 1));
    REFUSAL("one rank's data", rank == 1 && bandhpc_set_data(calibration, 4, y, (double[]){1, -1, 1, 1}));
    REFUSAL("other data", rank == 1 && bandhpc_set_data(calibration, 4, x, sd));
    REFUSAL("one rank's budget", rank == 1 && bandhpc_set_integer(calibration, "budget", 50));
    REFUSAL("null array", bandhpc_set_data(calibration, 4, NULL, sd));
    REFUSAL("negative size", bandhpc_set_correlated_data(calibration, -4, y, sd));
    REFUSAL("null simulator", bandhpc_set_simulator(calibration, NULL, 2, 4, x));
    REFUSAL("family", bandhpc_add_parameter(calibration, "c", "unifrom", "min max", 2, range));
    REFUSAL("range", bandhpc_add_parameter(calibration, "c", "uniform", "min max", 2, range));
    REFUSAL("keys", bandhpc_add_parameter(calibration, "c", "uniform", "min max", 1, range));
    REFUSAL("twice", bandhpc_add_parameter(calibration, "offset", "normal", "sd mean", 2, range));
    REFUSAL("latin-1", bandhpc_add_parameter(calibration, "\xb5", "normal", "sd mean", 2, range));
    REFUSAL("parameters", bandhpc_add_parameter(calibration, "c", "normal", "sd mean", 2, range));
    REFUSAL("outputs", bandhpc_set_data(calibration, 3, y, sd));
    REFUSAL("setter", bandhpc_set_text(calibration, "seed", "1"));
    REFUSAL("value", bandhpc_set_integer(calibration, "ess", 0));
    REFUSAL("no budget", bandhpc_set_integer(calibration, "initial", 10));
    REFUSAL("unset outputs", bandhpc_set_simulator(calibration, sets_nothing, 2, 4, x));
    REFUSAL("one rank fails", bandhpc_set_simulator(calibration, fails_on_rank_1, 2, 4, x));
    bandhpc_set_integer(calibration, "ranks", 2);
    record("one member fails", bandhpc_calibrate(calibration));
    REFUSAL("reentry", bandhpc_set_simulator(calibration, destroys_its_caller, 2, 4, x));
    record("study and options", bandhpc_calibrate_study(calibration, "line.toml"));
    start_over(line);
    record("no study", bandhpc_calibrate_study(calibration, "missing.toml"));
    record("unused simulator", bandhpc_calibrate_study(calibration, "program.toml"));
    record("study's key", bandhpc_calibrate_study(calibration, "seeded.toml"));
}

static int count_copy(MPI_Comm comm, int key, void *count, void *value, void *copy, int *keep) {
    ++*(long *)count;
    *(void **)copy = value;
    *keep = 1;
    return MPI_SUCCESS;
}

static int count_free(MPI_Comm comm, int key, void *value, void *count) {
    --*(long *)count;
    return MPI_SUCCESS;
}

static long open_files(void) {
    long count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static long heap_bytes(void) { return (long)(mallinfo2().uordblks + mallinfo2().hblkhd); }

/* A megabyte of data in each round, which ends in a refusal. */
static void leaks(void) {
    static double ones[1 << 16];
    static long copies;
    long files = 0, bytes = 0;
    int key;
    for (int index = 0; index < 1 << 16; index++) ones[index] = 1;
    MPI_Comm_create_keyval(count_copy, count_free, &key, &copies);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL);
    for (int round = 0; round < 6; round++) {
        describe_line(line);
        bandhpc_set_integer(calibration, "max_calls", 1);
        bandhpc_calibrate(calibration);
        bandhpc_set_data(calibration, 1 << 16, ones, ones);
        bandhpc_set_integer(calibration, "ess", 0);
        bandhpc_calibrate(calibration);
        note("communicators in use", copies);
        bandhpc_destroy(calibration);
        calibration = NULL;
        if (round == 1) files = open_files(), bytes = heap_bytes();
    }
    note("communicators left", copies);
    note("files left", open_files() - files);
    note("bytes left", heap_bytes() - bytes);
}

static void refine(const char *label, bandhpc_simulator simulator, const char *output, const char *version) {
    describe_line(simulator);
    bandhpc_set_integer(calibration, "budget", 40);
    bandhpc_set_integer(calibration, "ess", 400);
    bandhpc_set_text(calibration, "output", output);
    if (version) bandhpc_set_text(calibration, "version", version);
    record(label, bandhpc_calibrate(calibration));
}

static void stored(void) {
    refine("plain", line, "plain.nc", NULL);
    refine("again", line, "plain.nc", NULL);
    refine("other function", raised_line, "plain.nc", NULL);
    refine("versioned", line, "versioned.nc", "1");
    refine("other version", line, "versioned.nc", "2");
}

static void desertion(void) {
    describe_line(deserts_its_team);
    bandhpc_set_integer(calibration, "ranks", 2);
    record("desertion", bandhpc_calibrate(calibration));
}

static void shared_matrix(void) {
    start_over(line);
    record("shared matrix", bandhpc_calibrate_study(calibration, "matrix.toml"));
}

static void create(void) { record("create", bandhpc_create(MPI_COMM_WORLD, &calibration)); }

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*play)(void);
    } known[] = {{"answers", answers}, {"refusals", refusals}, {"leaks", leaks},
                 {"stored", stored}, {"desertion", desertion}, {"shared_matrix", shared_matrix}, {"create", create}};
    const int too_early = bandhpc_create(MPI_COMM_WORLD, &calibration);
    char file[32];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    sprintf(file, "%d.jsonl", rank);
    records = fopen(file, "w");
    record("before MPI_Init", too_early);
    for (int argument = 1; argument < argc; argument++)
        for (size_t each = 0; each < sizeof known / sizeof *known; each++)
            if (strcmp(argv[argument], known[each].name) == 0) known[each].play();
    fclose(records);
    MPI_Finalize();
    return bandhpc_destroy(calibration); /* as a destructor might, after MPI has ended */
}
