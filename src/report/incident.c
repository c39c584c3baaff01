#include "report/incident.h"

#include "base/text.h"
#include "report/audience.h"

#define MEMBERS_NAMED 12

/* shop/deploy/web has one, and node/metal-7 has none. */
static char *namespace_in(const char *member) {
    const char *slash = strchr(member, '/');
    return slash != strrchr(member, '/') ? xstrndup(member, (size_t)(slash - member)) : NULL;
}

char *incident_sentence(Store *store, const Config *config, const NotifyConfig *notify, const char *cluster,
                        const IncidentText *text) {
    CLEANUP_BUFFER Buffer names = { 0 };
    size_t count = 0;
    STRV_FOREACH(member, text->members) {
        CLEANUP_FREE char *namespace = namespace_in(*member);
        if ((!notify || notify_wants_place(store, config, notify, cluster, namespace)) && count++ < MEMBERS_NAMED)
            buffer_printf(&names, "%s%s", names.size ? ", " : "", *member);
    }
    if (count > MEMBERS_NAMED)
        buffer_printf(&names, " and %zu more", count - MEMBERS_NAMED);
    return count ? xasprintf("%s: %s%s%s", cluster, text->before, names.data, text->after) : NULL;
}
