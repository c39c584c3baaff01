#include "rules/testimony.h"

#include "rules/guards.h"

void testimony_done(Testimony *testimony) {
    free(testimony->error);
    strv_free(testimony->used);
    *testimony = (Testimony){ 0 };
}

bool testimony_decides(const Testimony *testimony, const char *node) {
    return testimony &&
           (testimony->awaited || testimony->error || testimony->unbroken || strv_contains(testimony->used, node));
}

char *guard_prometheus(const Facts *facts, UNUSED Usec *recheck) {
    const Testimony *testimony = facts->testimony;
    if (!testimony)
        return NULL;
    if (testimony->awaited)
        return xstrdup("Prometheus has not answered yet");
    if (testimony->error)
        return xasprintf("%s. No node is removed until Prometheus can tell which are in use", testimony->error);
    if (!strv_contains(testimony->used, facts->object->name))
        return NULL;
    return xasprintf("Prometheus saw a pod on it within the last %s (MinEmptyDuration), DaemonSet and static pods "
                     "aside. A pod counts for as long as its object exists",
                     format_duration(testimony->span).text);
}
