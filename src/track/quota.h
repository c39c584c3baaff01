/* quota.h: how much of each rate limit is spent. A window opens with the first action after the last one closed. */
#pragma once

#include "base/json.h"
#include "store/store.h"

typedef struct Quota {
    Usec opened;
    int64_t spent;
} Quota;

typedef struct Quotas Quotas;

int quotas_new(Store *store, const char *cluster, Quotas **ret); /* CLUSTER must outlive it */
void quotas_free(Quotas *quotas);

/* Zero once the window has closed. */
Quota quotas_get(const Quotas *quotas, const char *key, Usec window, Usec now);
/* Returns when the window opened, which a refund needs. */
Usec quotas_spend(Quotas *quotas, const char *key, Usec window, Usec now);
void quotas_refund(Quotas *quotas, const char *key, Usec opened);
char **quotas_keys(const Quotas *quotas);
void quotas_delete(Quotas *quotas, const char *key);

/* Other things that the hosts must share are kept here as values. Of two hosts' values the later one stands, and with a
 * NOW of 0 a new value counts as hardly later than the old one. VALUE is taken over, and may be NULL. */
void quotas_set_value(Quotas *quotas, const char *key, json_object *value, Usec now);
json_object *quotas_value(const Quotas *quotas, const char *key); /* lent, and not to be changed; or NULL */
bool quotas_value_is_gone(const Quotas *quotas, const char *key); /* for so long that its key can be deleted */

/* For sharing with a standby. A merge keeps the later window, and the higher count of the same one. */
char *quotas_to_text(const Quotas *quotas); /* JSON, and the same text for the same entries */
void quotas_merge(Quotas *quotas, json_object *json, bool only_values);
