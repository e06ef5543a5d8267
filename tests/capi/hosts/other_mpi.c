/* As much of another MPI library as it takes to be recognised as one. */
#include <string.h>

int PMPI_Get_library_version(char *version, int *length) {
    *length = (int)strlen(strcpy(version, "Other MPI v9, with more to say"));
    return 0;
}
