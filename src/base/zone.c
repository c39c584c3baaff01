#include "base/zone.h"

#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

static char **own_environment;

/* libc takes a name that it does not know for UTC, without a word. */
bool zone_exists(const char *name) {
    CLEANUP_FREE char *path = xasprintf("%s/%s", or_else(getenv("TZDIR"), "/usr/share/zoneinfo"), name);
    bool plain = strlen(name) <= ZONE_LIMIT && consists_of(name, ALPHANUMERIC "/_+-");
    CLEANUP_CLOSE int fd = plain ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    char magic[5] = "";
    return word_in(name, "UTC Etc/UTC") || (fd >= 0 && read(fd, magic, 4) == 4 && streq(magic, "TZif"));
}

/* libc takes a zone only from the environment. setenv could free that while a resolver thread reads it, so a copy
 * that is never freed stands in for it. */
void zone_enter(const char *name) {
    static char variable[sizeof "TZ=:" + ZONE_LIMIT];
    static char **copy;
    own_environment = environ;
    if (isempty(name))
        return;
    (void)snprintf(variable, sizeof variable, "TZ=:%s", name);
    if (!copy) {
        copy = xcalloc(strv_length(environ) + 2, sizeof *copy);
        copy[0] = variable;
        for (size_t index = 0; environ && environ[index]; index++)
            copy[index + 1] = environ[index];
    }
    environ = copy;
    tzset();
}

void zone_leave(void) {
    environ = own_environment;
    tzset();
}
