/* incident.h: the message about an incident, which names to each channel only what that may hear of. */
#pragma once

#include "config/config.h"
#include "store/store.h"

typedef struct IncidentText {
    const char *before;
    char *const *members; /* each begins as object_spelling() has it */
    const char *after;
    bool only_for_teams; /* the others have a message about the same cause */
} IncidentText;

/* NULL if NOTIFY may hear of no member. Without NOTIFY, all are named. */
char *incident_sentence(Store *store, const Config *config, const NotifyConfig *notify, const char *cluster,
                        const IncidentText *text);
