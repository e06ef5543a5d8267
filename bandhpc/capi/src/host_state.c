/* Keeps the host's floating-point settings and signal handlers from Python, and gives them back. */
#include "internal.h"

void set_host_aside(host_state *state) {
    fegetenv(&state->floating_point);
    /* NumPy makes infinities and NaN on purpose, and the engine's bits depend on the rounding. */
    fesetenv(FE_DFL_ENV);
    memset(state->signals, 0, sizeof state->signals);
    for (int number = 1; number < NSIG; number++) sigaction(number, NULL, &state->signals[number]);
}

void restore_host(const host_state *state) {
    /* Importing Python's signal module takes SIGINT, even where Python was told to install no handlers. */
    for (int number = 1; number < NSIG; number++) {
        const struct sigaction *before = &state->signals[number];
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 &&
            (now.sa_handler != before->sa_handler || now.sa_flags != before->sa_flags))
            sigaction(number, before, NULL);
    }
    fesetenv(&state->floating_point);
}
