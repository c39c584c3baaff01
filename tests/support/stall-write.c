/* stall-write.c: preloaded into a program, stops it once it has written 1 MiB to files under $STALL_DIRECTORY, until
 * it gets SIGCONT. */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MIB (1 << 20)

static void stall(int fd, size_t size) {
    static size_t written;
    const char *directory = getenv("STALL_DIRECTORY");
    char link[64], path[PATH_MAX] = { 0 };
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (written >= MIB || !directory || readlink(link, path, sizeof path - 1) < 0 || strstr(path, directory) != path)
        return;
    written += size;
    if (written >= MIB)
        (void)raise(SIGSTOP);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
ssize_t write(int fd, const void *bytes, size_t size) {
    stall(fd, size);
    return syscall(SYS_write, fd, bytes, size);
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset) {
    stall(fd, size);
    return syscall(SYS_pwrite64, fd, bytes, size, offset);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
