/* Calls the host's simulator for each row of a batch, so that a call does not pay for a trip through Python. */
#include "internal.h"

#include <math.h>

static void blank(double *outputs, int count) {
    for (int index = 0; index < count; index++) outputs[index] = NAN;
}

static int call_rows(const host_function *function, Py_ssize_t rows, const double *theta, double *outputs,
                     int fortran_team, int go_on) {
    const MPI_Comm team = MPI_Comm_f2c(fortran_team);
    int first_failure = 0;
    for (Py_ssize_t row = 0; row < rows; row++, theta += function->parameters, outputs += function->outputs) {
        blank(outputs, function->outputs); /* so that one which is never set is noticed */
        const int status = function->c ? function->c(theta, outputs, team, function->user_data)
                                       : function->fortran(theta, outputs, fortran_team, function->user_data);
        if (!status) continue;
        if (!go_on) return status;
        if (!first_failure) first_failure = status;
        blank(outputs, function->outputs);
    }
    return first_failure;
}

static PyObject *run_batch(PyObject *capsule, PyObject *arguments) {
    const host_function *function = PyCapsule_GetPointer(capsule, NULL);
    Py_buffer theta, outputs;
    int team, go_on;
    if (!PyArg_ParseTuple(arguments, "y*w*ip", &theta, &outputs, &team, &go_on)) return NULL;
    const Py_ssize_t rows = outputs.len / (Py_ssize_t)sizeof(double) / function->outputs;

    /* The host's code runs as it does elsewhere: under its own traps and rounding, and without the GIL. */
    PyThreadState *python = PyEval_SaveThread();
    fesetenv(&function->host->floating_point);
    const int status = call_rows(function, rows, theta.buf, outputs.buf, team, go_on);
    fesetenv(FE_DFL_ENV);
    PyEval_RestoreThread(python);

    PyBuffer_Release(&theta);
    PyBuffer_Release(&outputs);
    return PyLong_FromLong(status);
}

static void free_function(PyObject *capsule) { free(PyCapsule_GetPointer(capsule, NULL)); }

PyObject *batch_runner(host_function function) {
    static PyMethodDef definition = {"run_batch", run_batch, METH_VARARGS, NULL};
    host_function *kept = malloc(sizeof *kept);
    if (!kept) return PyErr_NoMemory();
    *kept = function;
    PyObject *capsule = PyCapsule_New(kept, NULL, free_function);
    if (!capsule) {
        free(kept);
        return NULL;
    }
    PyObject *runner = PyCFunction_New(&definition, capsule);
    Py_DECREF(capsule);
    return runner;
}
