/* A recording, put to the three rules. */
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "recording/replay.h"

#define RULES                                                                                                          \
    "[CrashLoop]\nWatchTerminationReasons=OOMKilled\n[StuckPods]\n"                                                    \
    "[Nodes]\nReap=unreachable not-ready tainted empty\nRemovableFinalizers=example.com/a\n"

bool fuzz_recording(const char *input, size_t size) {
    CLEANUP_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
    CLEANUP_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    CLEANUP_FREE char *error = NULL;
    CLEANUP(store_closep) Store *store = NULL;
    Config *config = NULL;
    Replayed replayed;

    REQUIRE(fd >= 0 && write(fd, input, size) == (ssize_t)size);
    REQUIRE(store_open(NULL, STORE_TEMPORARY, &store, NULL) == 0 && config_from_text(RULES, &config, NULL) == 0);
    /* Events may lie a century apart. */
    if (replay(config, &(ReplayOptions){ .path = path, .duration = HOUR }, store, &replayed, &error) < 0) {
        REQUIRE(strstr(error, path));
        return false;
    }
    REQUIRE(replayed.to == replayed.from + HOUR);
    return true;
}
