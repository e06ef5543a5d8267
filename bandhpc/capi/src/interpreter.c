/* Starts Python once. It is never ended: NumPy cannot start twice, and PETSc could not end after MPI has. */
#include "internal.h"

#include <pthread.h>
#include <unistd.h>

static const char *python_executable(void) {
    const char *chosen = getenv("BANDHPC_PYTHON");
    return chosen && *chosen ? chosen : BANDHPC_BUILT_WITH_PYTHON;
}

static PyStatus initialize(void) {
    /* The isolated settings leave the locale, C's streams and the signals alone. */
    PyPreConfig early;
    PyPreConfig_InitIsolatedConfig(&early);
    early.utf8_mode = 1;
    PyStatus status = Py_PreInitialize(&early);
    if (PyStatus_Exception(status)) return status;

    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    /* Packages are found as the executable would find them: clusters' modules rely on PYTHONPATH. */
    config.isolated = 0;
    config.use_environment = config.user_site_directory = 1;
    config.buffered_stdio = 0; /* nothing would flush Python's own streams at the end */
    status = PyConfig_SetBytesString(&config, &config.executable, python_executable());
    if (!PyStatus_Exception(status)) status = Py_InitializeFromConfig(&config);
    PyConfig_Clear(&config);
    return status;
}

static int start_once(void) {
    static const char *fault; /* a start that failed half-way cannot be tried again */
    if (!fault && !Py_IsInitialized()) {
        if (access(python_executable(), X_OK) != 0)
            return report(BANDHPC_BAD_INPUT,
                          "There is no Python at %s. Set BANDHPC_PYTHON to the one that has bandhpc installed.",
                          python_executable());
        share_python_symbols();
        const PyStatus status = initialize();
        if (PyStatus_Exception(status))
            fault = status.err_msg ? status.err_msg : "it asked to exit";
        else
            PyEval_SaveThread(); /* so that any of the host's threads may take the GIL */
    }
    return fault ? report(BANDHPC_FAILURE, "%s could not start: %s.", python_executable(), fault)
                 : BANDHPC_SUCCESS;
}

int start_python(void) {
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&starting);
    const int status = start_once();
    pthread_mutex_unlock(&starting);
    return status;
}

/* For when the package itself is not there to explain. */
static int report_unexplained(PyObject *error) {
    PyErr_Clear();
    PyObject *shown = PyObject_Repr(error);
    const char *text = shown ? PyUnicode_AsUTF8(shown) : NULL;
    report(BANDHPC_FAILURE, "%s in %s. Install bandhpc there with pip, or set BANDHPC_PYTHON to another Python %d.%d.",
           text ? text : "An error", python_executable(), PY_MAJOR_VERSION, PY_MINOR_VERSION);
    Py_XDECREF(shown);
    PyErr_Clear();
    return BANDHPC_FAILURE;
}

int report_python_error(void) {
    PyObject *error = PyErr_GetRaisedException();
    int status;
    const char *text;
    PyObject *explain = PyImport_ImportModuleAttrString("bandhpc.capi.status", "explain");
    PyObject *answer = explain ? PyObject_CallOneArg(explain, error) : NULL;
    status = answer && PyArg_ParseTuple(answer, "iy", &status, &text) ? report(status, "%s", text)
                                                                      : report_unexplained(error);
    Py_XDECREF(answer);
    Py_XDECREF(explain);
    Py_XDECREF(error);
    return status;
}
