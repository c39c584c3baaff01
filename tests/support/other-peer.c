/* other-peer.c: preloaded into the daemon, makes each client of its socket seem to be another user. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#endif
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int getsockopt(int fd, int level, int name, void *value, socklen_t *size) {
    int r = (int)syscall(SYS_getsockopt, fd, level, name, value, size);
    if (r == 0 && level == SOL_SOCKET && name == SO_PEERCRED)
        ((struct ucred *)value)->uid++;
    return r;
}
