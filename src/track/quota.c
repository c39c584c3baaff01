#include "track/quota.h"

#include "base/text.h"
#include "store/notes.h"

#define TOPIC "quota"
/* A value that was taken away leaves an empty one, until the other hosts have had time to hear of that. */
#define EMPTY_VALUE_LIFETIME (5 * MINUTE)

struct Quotas {
    Store *store;
    const char *cluster;
    json_object *by_key; /* {KEY: {opened, spent, value, emptied}}, as it is stored and shared */
};

static Quota quota_from_json(json_object *json) {
    return (Quota){ .opened = json_get_integer(json, "opened", 0), .spent = json_get_integer(json, "spent", 0) };
}

static void put(Quotas *quotas, const char *key, Quota quota, json_object *value) {
    json_object *json = json_set(quotas->by_key, key, json_new_object());
    json_set_integer(json, "opened", quota.opened);
    json_set_integer(json, "spent", quota.spent);
    if (value)
        json_set(json, "value", value);
    if (value && json_object_object_length(value) == 0)
        json_set_integer(json, "emptied", clock_wall());
    store_remember(quotas->store, quotas->cluster, TOPIC, key, json_object_get(json));
}

static void load(void *userdata, const char *key, json_object *json) {
    json_set(userdata, key, json_object_get(json));
}

int quotas_new(Store *store, const char *cluster, Quotas **ret) {
    CLEANUP_JSON json_object *by_key = json_new_object();
    int r = store_each_note(store, cluster, TOPIC, load, by_key);
    if (r < 0)
        return r;
    *ret = NEW(Quotas);
    **ret = (Quotas){ .store = store, .cluster = cluster, .by_key = MOVE(by_key) };
    return 0;
}

void quotas_free(Quotas *quotas) {
    if (quotas)
        json_object_put(quotas->by_key);
    free(quotas);
}

Quota quotas_get(const Quotas *quotas, const char *key, Usec window, Usec now) {
    Quota quota = quota_from_json(json_get_object(quotas->by_key, key));
    return quota.spent > 0 && now < usec_add(quota.opened, window) ? quota : (Quota){ 0 };
}

Usec quotas_spend(Quotas *quotas, const char *key, Usec window, Usec now) {
    Quota quota = quotas_get(quotas, key, window, now);
    if (quota.spent++ == 0)
        quota.opened = now;
    put(quotas, key, quota, NULL);
    return quota.opened;
}

void quotas_refund(Quotas *quotas, const char *key, Usec opened) {
    Quota quota = quota_from_json(json_get_object(quotas->by_key, key));
    if (quota.opened != opened || quota.spent == 0)
        return;
    quota.spent--;
    put(quotas, key, quota, NULL);
}

char **quotas_keys(const Quotas *quotas) {
    char **keys = NULL;
    json_object_iter entry;
    json_object_object_foreachC(quotas->by_key, entry)
        strv_add(&keys, entry.key);
    return keys;
}

void quotas_delete(Quotas *quotas, const char *key) {
    json_object_object_del(quotas->by_key, key);
    store_remember(quotas->store, quotas->cluster, TOPIC, key, NULL);
}

void quotas_set_value(Quotas *quotas, const char *key, json_object *value, Usec now) {
    /* The clock is an estimate, which can be behind that of another host or an earlier process. */
    Usec old = quota_from_json(json_get_object(quotas->by_key, key)).opened;
    put(quotas, key, (Quota){ now ? MAX(now, usec_add(old, MSEC)) : usec_add(old, 1), 1 },
        value ? value : json_new_object());
}

json_object *quotas_value(const Quotas *quotas, const char *key) {
    json_object *value = json_get_object(json_get_object(quotas->by_key, key), "value");
    return value && json_object_object_length(value) > 0 ? value : NULL;
}

bool quotas_value_is_gone(const Quotas *quotas, const char *key) {
    Usec emptied = json_get_integer(json_get_object(quotas->by_key, key), "emptied", 0);
    return emptied && clock_wall() - emptied >= EMPTY_VALUE_LIFETIME;
}

json_object *quotas_to_json(const Quotas *quotas) {
    json_object *copy = NULL;
    json_object_deep_copy(quotas->by_key, &copy, NULL);
    return must(copy);
}

void quotas_merge(Quotas *quotas, json_object *json, bool only_values) {
    if (!json_object_is_type(json, json_type_object))
        return;
    json_object_object_foreach(json, key, entry) {
        Quota ours = quota_from_json(json_get_object(quotas->by_key, key));
        Quota theirs = quota_from_json(entry);
        json_object *value = json_get_object(entry, "value");
        /* Or an empty value would come back each time that it has expired. */
        if (value && json_object_object_length(value) == 0 && !quotas_value(quotas, key))
            continue;
        if ((value || !only_values) &&
            (theirs.opened > ours.opened || (theirs.opened == ours.opened && theirs.spent > ours.spent)))
            put(quotas, key, theirs, json_object_get(value));
    }
}
