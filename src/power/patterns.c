#include "power/patterns.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/text.h"

bool pattern_matches(const char *pattern, const char *text) {
    errno = 0;
    int r = fnmatch(pattern, text, FNM_EXTMATCH);
    /* Taken for no match, that would put a secret on a command line. */
    end_if_out_of_memory(r != 0 && errno == ENOMEM);
    return r == 0;
}

bool device_matches(const FenceConfig *device, const char *agent, const char *option) {
    bool matches = pattern_matches(agent, device->agent);
    STRV_FOREACH(each, device->options)
        matches |= pattern_matches(option, *each);
    return matches;
}
