/* kill-at.c: preloaded into a program, kills it at its $KILL_AT'th turn between writing to disk, syncing and sending.
 * What a SIGKILL leaves behind can change only at those turns. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static void step(const char *kind) {
    static const char *last;
    static long turns;
    const char *wanted = getenv("KILL_AT");
    if (kind == last || !wanted)
        return;
    last = kind;
    if (++turns != strtol(wanted, NULL, 10))
        return;
    syscall(SYS_write, STDERR_FILENO, kind, strlen(kind));
    kill(getpid(), SIGKILL);
}

static const char writing[] = "killed before a write\n", syncing[] = "killed before a sync\n",
                  sending[] = "killed before a send\n";

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
ssize_t pwrite64(int fd, const void *bytes, size_t size, off_t offset) {
    step(writing);
    return syscall(SYS_pwrite64, fd, bytes, size, offset);
}

int fdatasync(int fd) {
    step(syncing);
    return (int)syscall(SYS_fdatasync, fd);
}

int fsync(int fd) {
    step(syncing);
    return (int)syscall(SYS_fsync, fd);
}

ssize_t send(int fd, const void *bytes, size_t size, int flags) {
    step(sending);
    return syscall(SYS_sendto, fd, bytes, size, flags, NULL, 0);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
