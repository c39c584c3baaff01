/* fast-clock.c: preloaded into a program, sets its wall clock two hours ahead. libfaketime hangs under ASan. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int clock_gettime(clockid_t clock, struct timespec *now) {
    int r = (int)syscall(SYS_clock_gettime, clock, now);
    if (r == 0 && clock == CLOCK_REALTIME)
        now->tv_sec += 7200;
    return r;
}
