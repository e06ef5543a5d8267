/* Questions to the dynamic linker: which MPI libraries are here, and which file holds a function. */
#include "internal.h"

#include <dlfcn.h>
#include <link.h>

/* Every MPI library has this, and a profiler that wraps one does not. It may be called before MPI_Init. */
static const char MPI_MARK[] = "PMPI_Get_library_version";

enum { LONGEST_MPI_VERSION = 1 << 15, MPI_LABEL_BYTES = 512 };

/* A definition of `name` in any loaded library, other than `known`. */
static void *other_definition(const char *name, const void *known) {
    struct link_map *object = NULL;
    void *program = dlopen(NULL, RTLD_LAZY), *other = NULL;
    dlinfo(program, RTLD_DI_LINKMAP, &object);
    for (; object && !other; object = object->l_next) {
        void *library = *object->l_name ? dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (!library) continue;
        void *found = dlsym(library, name);
        if (found != known) other = found;
        dlclose(library);
    }
    dlclose(program);
    return other;
}

/* The start of the library's version, and its file. */
static const char *describe_mpi(void *mark, char label[MPI_LABEL_BYTES]) {
    char version[LONGEST_MPI_VERSION] = ""; /* another library's limit need not be ours */
    int length;
    Dl_info place = {.dli_fname = "?"};
    ((int (*)(char *, int *))mark)(version, &length);
    dladdr(mark, &place);
    snprintf(label, MPI_LABEL_BYTES, "%.*s (%s)", (int)strcspn(version, ",\n"), version, place.dli_fname);
    return label;
}

int refuse_second_mpi(void) {
    char first[MPI_LABEL_BYTES], second[MPI_LABEL_BYTES];
    void *used = dlsym(RTLD_DEFAULT, MPI_MARK), *other = used ? other_definition(MPI_MARK, used) : NULL;
    if (!other) return BANDHPC_SUCCESS;
    return report(BANDHPC_BAD_INPUT,
                  "This program holds two MPI libraries, %s and %s. Build bandhpc's C library and mpi4py with the "
                  "program's own MPI.",
                  describe_mpi(used, first), describe_mpi(other, second));
}

/* Asking mpi4py itself would not do: once it is loaded, its calls go to the host's library, whatever its build. */
int refuse_foreign_mpi4py(const char *bindings_file) {
    static const char remedy[] = "Build mpi4py with the program's MPI: MPICC=/path/to/mpicc pip install "
                                 "--force-reinstall --no-cache-dir --no-binary mpi4py mpi4py";
    char first[MPI_LABEL_BYTES], second[MPI_LABEL_BYTES];
    void *bindings = dlopen(bindings_file, RTLD_LAZY | RTLD_LOCAL);
    if (!bindings) return report(BANDHPC_BAD_INPUT, "mpi4py cannot be loaded: %s. %s", dlerror(), remedy);
    /* It stays open: not every library that it brings in can be unloaded safely. */
    void *used = dlsym(RTLD_DEFAULT, MPI_MARK), *wanted = dlsym(bindings, MPI_MARK);
    if (!used || !wanted || used == wanted) return BANDHPC_SUCCESS;
    return report(BANDHPC_BAD_INPUT, "This program runs on %s, but mpi4py was built for %s. %s",
                  describe_mpi(used, first), describe_mpi(wanted, second), remedy);
}

void locate_function(void *function, const char **file, size_t *offset) {
    Dl_info place;
    const ElfW(Sym) *symbol = NULL;
    struct link_map *object = NULL;
    /* An executable that is not position-independent points at a stub of its own for a library's function. */
    if (dladdr1(function, &place, (void **)&symbol, RTLD_DL_SYMENT) && symbol && symbol->st_shndx == SHN_UNDEF) {
        void *definition = other_definition(place.dli_sname, function);
        if (definition) function = definition;
    }
    /* Code that is in no file, such as the way into a Fortran internal procedure, counts as the executable's. */
    const int found = dladdr1(function, &place, (void **)&object, RTLD_DL_LINKMAP);
    *file = found && *object->l_name ? object->l_name : "/proc/self/exe";
    *offset = found ? (size_t)((char *)function - (char *)place.dli_fbase) : 0;
}

/* Extension modules expect Python's symbols to be global, which they are not if the host opened us as a plug-in. */
void share_python_symbols(void) {
    Dl_info place;
    if (dladdr((void *)Py_InitializeFromConfig, &place))
        dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}
