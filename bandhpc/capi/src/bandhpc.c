/* The library's entries. Each hands its arguments to a Handle of bandhpc/capi/handle.py. */
#include "internal.h"

struct bandhpc_calibration {
    MPI_Comm comm;
    PyObject *handle;
    int entered;
    PyGILState_STATE gil;
    host_state host;
};

static int enter(bandhpc_calibration *calibration) {
    if (!calibration) return report(BANDHPC_BAD_INPUT, "There is no calibration: bandhpc_create must succeed first.");
    if (calibration->entered)
        return report(BANDHPC_BAD_INPUT, "This calibration is running, and cannot be used until it returns.");
    calibration->entered = 1;
    set_host_aside(&calibration->host);
    calibration->gil = PyGILState_Ensure();
    return BANDHPC_SUCCESS;
}

/* Releases `answer`, and turns a pending exception into the status. */
static int leave(bandhpc_calibration *calibration, PyObject *answer, int status) {
    if (PyErr_Occurred()) status = report_python_error();
    Py_XDECREF(answer);
    PyGILState_Release(calibration->gil);
    restore_host(&calibration->host);
    calibration->entered = 0;
    return status;
}

/* Calls the setter that the first value after `format` names. */
#define DESCRIBE(calibration, format, ...)                                                                     \
    (enter(calibration)                                                                                        \
         ? BANDHPC_BAD_INPUT                                                                                   \
         : leave(calibration, PyObject_CallMethod(calibration->handle, "describe", "s" format, __VA_ARGS__),   \
                 BANDHPC_SUCCESS))

/* An array, for the format "y#". A count below 1 gives an empty one, which Python refuses. */
#define DOUBLES(values, count) (const char *)(values), (Py_ssize_t)((count) > 0 ? (count) * sizeof(double) : 0)

static int mpi_is_running(void) {
    int started, ended;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return started && !ended;
}

/* Before any communicator is looked at, since another MPI's would be taken for something else. */
static int check_mpi(bandhpc_calibration **calibration) {
    static int has_one_mpi; /* mpi4py's search for a library may load others later, which nothing calls */
    if (!calibration) return report(BANDHPC_BAD_INPUT, "calibration: expected its address, but found a null pointer.");
    *calibration = NULL;
    if (!has_one_mpi && refuse_second_mpi()) return BANDHPC_BAD_INPUT;
    has_one_mpi = 1;
    if (mpi_is_running()) return BANDHPC_SUCCESS;
    return report(BANDHPC_BAD_INPUT, "Call bandhpc_create between MPI_Init and MPI_Finalize.");
}

static int make_handle(bandhpc_calibration *calibration) {
    enter(calibration);
    PyObject *find = PyImport_ImportModuleAttrString("bandhpc.parallel.embedded", "bindings_file");
    PyObject *file = find ? PyObject_CallNoArgs(find) : NULL;
    const char *path = file ? PyUnicode_AsUTF8(file) : NULL;
    const int status = path ? refuse_foreign_mpi4py(path) : BANDHPC_FAILURE;
    PyObject *type = status ? NULL : PyImport_ImportModuleAttrString("bandhpc.capi.handle", "Handle");
    if (type)
        calibration->handle = PyObject_CallFunction(type, "is", (int)MPI_Comm_c2f(calibration->comm), BANDHPC_VERSION);
    Py_XDECREF(type);
    Py_XDECREF(find);
    return leave(calibration, file, status);
}

static int create(MPI_Comm comm, bandhpc_calibration **calibration) {
    int is_inter = 0;
    if (comm != MPI_COMM_NULL) MPI_Comm_test_inter(comm, &is_inter);
    if (comm == MPI_COMM_NULL || is_inter)
        return report(BANDHPC_BAD_INPUT, "comm: expected an intracommunicator, but found %s.",
                      is_inter ? "an intercommunicator" : "MPI_COMM_NULL");
    MPI_Comm own;
    if (MPI_Comm_dup(comm, &own) != MPI_SUCCESS) return report(BANDHPC_FAILURE, "MPI could not duplicate comm.");
    bandhpc_calibration *made = calloc(1, sizeof *made);
    if (!made) {
        const int status = agree(report(BANDHPC_FAILURE, "There is no memory left."), own);
        MPI_Comm_free(&own);
        return status;
    }
    made->comm = own;
    set_host_aside(&made->host);
    int status = start_python();
    restore_host(&made->host);

    /* Python may be missing on one node only, whose ranks the others would wait for. */
    status = agree(status ? status : make_handle(made), own);
    if (status)
        bandhpc_destroy(made);
    else
        *calibration = made;
    return status;
}

int bandhpc_create(MPI_Comm comm, bandhpc_calibration **calibration) {
    return check_mpi(calibration) ? BANDHPC_BAD_INPUT : create(comm, calibration);
}

int bandhpc_fortran_create(int comm, bandhpc_calibration **calibration) {
    return check_mpi(calibration) ? BANDHPC_BAD_INPUT : create(MPI_Comm_f2c(comm), calibration);
}

int bandhpc_destroy(bandhpc_calibration *calibration) {
    if (!calibration) return BANDHPC_SUCCESS;
    if (calibration->handle) {
        if (enter(calibration)) return BANDHPC_BAD_INPUT;
        Py_CLEAR(calibration->handle);
        PyGC_Collect(); /* Python may never run again, to collect its cycles in its own time */
        leave(calibration, NULL, BANDHPC_SUCCESS);
    }
    if (mpi_is_running()) MPI_Comm_free(&calibration->comm); /* a destructor may come after MPI_Finalize */
    free(calibration);
    return BANDHPC_SUCCESS;
}

static int set_simulator(bandhpc_calibration *calibration, host_function function) {
    void *address = function.c ? (void *)function.c : (void *)function.fortran;
    const char *file;
    size_t offset;
    locate_function(address, &file, &offset);
    function.host = calibration ? &calibration->host : NULL;
    return DESCRIBE(calibration, "Niiyn", "set_simulator", address ? batch_runner(function) : Py_NewRef(Py_None),
                    function.parameters, function.outputs, file, (Py_ssize_t)offset);
}

int bandhpc_set_simulator(bandhpc_calibration *calibration, bandhpc_simulator simulator, int parameters,
                          int outputs, void *user_data) {
    return set_simulator(calibration, (host_function){simulator, NULL, parameters, outputs, user_data, NULL});
}

int bandhpc_fortran_set_simulator(bandhpc_calibration *calibration, bandhpc_fortran_simulator simulator,
                                  int parameters, int outputs, void *user_data) {
    return set_simulator(calibration, (host_function){NULL, simulator, parameters, outputs, user_data, NULL});
}

int bandhpc_add_parameter(bandhpc_calibration *calibration, const char *name, const char *family,
                          const char *keys, int count, const double *values) {
    return DESCRIBE(calibration, "yyyy#", "add_parameter", name, family, keys, DOUBLES(values, count));
}

int bandhpc_fortran_set_data(bandhpc_calibration *calibration, int size, const double *y, int errors,
                             const double *sd) {
    return DESCRIBE(calibration, "y#y#", "set_data", DOUBLES(y, size), DOUBLES(sd, errors));
}

int bandhpc_set_data(bandhpc_calibration *calibration, int size, const double *y, const double *sd) {
    return bandhpc_fortran_set_data(calibration, size, y, size, sd);
}

int bandhpc_fortran_set_correlated_data(bandhpc_calibration *calibration, int size, const double *y, int rows,
                                        int columns, const double *cov) {
    const Py_ssize_t entries = rows > 0 ? (Py_ssize_t)rows * columns : 0;
    return DESCRIBE(calibration, "y#y#i", "set_correlated_data", DOUBLES(y, size), DOUBLES(cov, entries), rows);
}

int bandhpc_set_correlated_data(bandhpc_calibration *calibration, int size, const double *y, const double *cov) {
    return bandhpc_fortran_set_correlated_data(calibration, size, y, size, size, cov);
}

int bandhpc_set_integer(bandhpc_calibration *calibration, const char *option, int64_t value) {
    return DESCRIBE(calibration, "yL", "set_integer", option, (long long)value);
}

int bandhpc_set_text(bandhpc_calibration *calibration, const char *option, const char *value) {
    return DESCRIBE(calibration, "yy", "set_text", option, value);
}

/* From a Reading of bandhpc/capi/results.py, which the handle keeps alive. False leaves an exception set. */
static int unpack(PyObject *reading, bandhpc_result *result) {
    Py_buffer names, theta;
    unsigned long long seed;
    if (!reading || !PyArg_ParseTuple(reading, "pyyiydddKiiiy*y*", &result->converged, &result->warnings,
                                      &result->summary, &result->models, &result->name, &result->probability,
                                      &result->log_evidence, &result->log_evidence_error, &seed,
                                      &result->parameters, &result->chains, &result->draws, &names, &theta))
        return 0;
    result->seed = (int64_t)seed;
    result->names = names.buf;
    result->theta = theta.buf;
    PyBuffer_Release(&names);
    PyBuffer_Release(&theta);
    return 1;
}

static int leave_with_verdict(bandhpc_calibration *calibration, PyObject *reading) {
    bandhpc_result result;
    const int doubtful = unpack(reading, &result) && !result.converged;
    return leave(calibration, reading,
                 doubtful ? report(BANDHPC_NOT_CONVERGED, "%s", result.warnings) : BANDHPC_SUCCESS);
}

int bandhpc_calibrate(bandhpc_calibration *calibration) {
    if (enter(calibration)) return BANDHPC_BAD_INPUT;
    return leave_with_verdict(calibration, PyObject_CallMethod(calibration->handle, "calibrate", NULL));
}

int bandhpc_calibrate_study(bandhpc_calibration *calibration, const char *file) {
    if (enter(calibration)) return BANDHPC_BAD_INPUT;
    return leave_with_verdict(calibration, PyObject_CallMethod(calibration->handle, "calibrate_study", "y", file));
}

int bandhpc_get_result(bandhpc_calibration *calibration, int model, bandhpc_result *result) {
    if (!result) return report(BANDHPC_BAD_INPUT, "result: expected its address, but found a null pointer.");
    *result = (bandhpc_result){.warnings = "", .summary = "", .name = ""};
    if (enter(calibration)) return BANDHPC_BAD_INPUT;
    PyObject *reading = PyObject_CallMethod(calibration->handle, "result", "i", model);
    unpack(reading, result);
    return leave(calibration, reading, BANDHPC_SUCCESS);
}
