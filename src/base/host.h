/* host.h: the machine that reapd runs on. */
#pragma once

#include <sys/utsname.h>

/* By value, so that host_name().nodename can be an argument. */
static inline struct utsname host_name(void) {
    struct utsname host = { .nodename = "reapd" };
    (void)uname(&host);
    return host;
}
