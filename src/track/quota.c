#include "track/quota.h"

#include "base/set.h"
#include "base/text.h"
#include "store/notes.h"

#define TOPIC "quota"
/* A value that was taken away leaves an empty one, until the other hosts have had time to hear of that. */
#define EMPTY_VALUE_LIFETIME (5 * MINUTE)

/* Stored and shared as {opened, spent, value, emptied}. As JSON each would take a kilobyte or two of memory, and every
 * node that was removed or repaired leaves one for a while. */
typedef struct Entry {
    char *key;
    Quota quota;
    json_object *value; /* never an empty one */
    Usec emptied;
} Entry;

struct Quotas {
    Store *store;
    const char *cluster;
    Set entries;
};

static void entry_free(void *item) {
    Entry *entry = item;
    if (!entry)
        return;
    json_object_put(entry->value);
    free(entry->key);
    free(entry);
}

static json_object *entry_to_json(const Entry *entry) {
    json_object *json = json_new_object();
    json_set_integer(json, "opened", entry->quota.opened);
    json_set_integer(json, "spent", entry->quota.spent);
    if (entry->value || entry->emptied)
        json_set(json, "value", entry->value ? json_object_get(entry->value) : json_new_object());
    if (entry->emptied)
        json_set_integer(json, "emptied", entry->emptied);
    return json;
}

static Quota quota_from_json(json_object *json) {
    return (Quota){ .opened = json_get_integer(json, "opened", 0), .spent = json_get_integer(json, "spent", 0) };
}

static bool is_empty(json_object *value) {
    return value && json_object_object_length(value) == 0;
}

/* All zero if there is none. */
static Entry find(const Quotas *quotas, const char *key) {
    const Entry *entry = set_get(&quotas->entries, key);
    return entry ? *entry : (Entry){ 0 };
}

static Entry *replace(Quotas *quotas, const char *key, Quota quota, json_object *value) {
    Entry *entry = NEW(Entry);
    *entry = (Entry){ xstrdup(key), quota, .value = is_empty(value) ? NULL : json_object_get(value) };
    entry_free(set_put(&quotas->entries, entry));
    return entry;
}

static void put(Quotas *quotas, const char *key, Quota quota, json_object *value) {
    Entry *entry = replace(quotas, key, quota, value);
    entry->emptied = is_empty(value) ? clock_wall() : 0;
    store_remember(quotas->store, quotas->cluster, TOPIC, key, entry_to_json(entry));
}

static void load(void *quotas, const char *key, json_object *json) {
    Entry *entry = replace(quotas, key, quota_from_json(json), json_get_object(json, "value"));
    entry->emptied = json_get_integer(json, "emptied", 0);
}

int quotas_new(Store *store, const char *cluster, Quotas **ret) {
    Quotas *quotas = NEW(Quotas);
    *quotas = (Quotas){ .store = store, .cluster = cluster, .entries.key = SET_BY_STRING };
    int r = store_each_note(store, cluster, TOPIC, load, quotas);
    if (r < 0) {
        quotas_free(quotas);
        return r;
    }
    *ret = quotas;
    return 0;
}

void quotas_free(Quotas *quotas) {
    if (quotas)
        set_done(&quotas->entries, entry_free);
    free(quotas);
}

Quota quotas_get(const Quotas *quotas, const char *key, Usec window, Usec now) {
    Quota quota = find(quotas, key).quota;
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
    Quota quota = find(quotas, key).quota;
    if (quota.opened != opened || quota.spent == 0)
        return;
    quota.spent--;
    put(quotas, key, quota, NULL);
}

char **quotas_keys(const Quotas *quotas) {
    char **keys = NULL;
    const Entry *entry;
    SET_FOREACH(entry, &quotas->entries)
        strv_add(&keys, entry->key);
    return keys;
}

void quotas_delete(Quotas *quotas, const char *key) {
    entry_free(set_remove(&quotas->entries, key));
    store_remember(quotas->store, quotas->cluster, TOPIC, key, NULL);
}

void quotas_set_value(Quotas *quotas, const char *key, json_object *value, Usec now) {
    CLEANUP_JSON json_object *taken = value ? value : json_new_object();
    /* The clock is an estimate, which can be behind that of another host or an earlier process. */
    Usec old = find(quotas, key).quota.opened;
    put(quotas, key, (Quota){ now ? MAX(now, usec_add(old, MSEC)) : usec_add(old, 1), 1 }, taken);
}

json_object *quotas_value(const Quotas *quotas, const char *key) {
    return find(quotas, key).value;
}

bool quotas_value_is_gone(const Quotas *quotas, const char *key) {
    Usec emptied = find(quotas, key).emptied;
    return emptied && clock_wall() - emptied >= EMPTY_VALUE_LIFETIME;
}

char *quotas_to_text(const Quotas *quotas) {
    CLEANUP_STRV char **members = NULL;
    const Entry *entry;
    SET_FOREACH(entry, &quotas->entries) {
        CLEANUP_JSON json_object *key = json_new_string(entry->key);
        CLEANUP_JSON json_object *json = entry_to_json(entry);
        strv_addf(&members, "%s:%s", json_text(key), json_text(json));
    }
    strv_sort(members);
    CLEANUP_FREE char *joined = strv_join(members, ",");
    return xasprintf("{%s}", joined);
}

void quotas_merge(Quotas *quotas, json_object *json, bool only_values) {
    if (!json_object_is_type(json, json_type_object))
        return;
    json_object_object_foreach(json, key, entry) {
        Quota ours = find(quotas, key).quota, theirs = quota_from_json(entry);
        json_object *value = json_get_object(entry, "value");
        /* Or an empty value would come back each time that it has expired. */
        if (is_empty(value) && !quotas_value(quotas, key))
            continue;
        if ((value || !only_values) &&
            (theirs.opened > ours.opened || (theirs.opened == ours.opened && theirs.spent > ours.spent)))
            put(quotas, key, theirs, value);
    }
}
