/* The message that goes with a status. */
#include "internal.h"

#include <limits.h>
#include <stdarg.h>

enum { SHARED_BYTES = 4096 };

static _Thread_local char *message;

const char *bandhpc_message(void) { return message ? message : ""; }

int report(int status, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) text = NULL;
    va_end(arguments);
    free(message);
    message = text;
    return status;
}

int agree(int status, MPI_Comm comm) {
    int rank, culprit;
    MPI_Comm_rank(comm, &rank);
    const int candidate = status ? rank : INT_MAX;
    MPI_Allreduce(&candidate, &culprit, 1, MPI_INT, MPI_MIN, comm);
    if (culprit == INT_MAX) return BANDHPC_SUCCESS;

    char text[SHARED_BYTES] = "";
    strncpy(text, bandhpc_message(), sizeof text - 1);
    MPI_Bcast(&status, 1, MPI_INT, culprit, comm);
    MPI_Bcast(text, sizeof text, MPI_CHAR, culprit, comm);
    return report(status, "rank %d: %s", culprit, text);
}
