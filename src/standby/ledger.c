#include "standby/ledger.h"

#include <errno.h>

#include "base/text.h"
#include "standby/document.h"
#include "standby/shared_pauses.h"
#include "store/notes.h"

#define TOPIC "ledger"
#define KEY "agreed"
#define MAX_CONFLICTS 5

struct Ledger {
    Document map;
    Cluster *cluster;
    LedgerDone done;
    void *userdata;

    LedgerRole role;
    unsigned conflicts;
    /* {uid, version, pauses}: the ConfigMap when this host last agreed with it. It tells a pause that was given here
     * from one that was ended elsewhere, across restarts too. */
    json_object *agreed;
};

static int read_entry(const Ledger *ledger, const char *key, json_type type, json_object **ret, char **error) {
    const char *text = json_get_string(json_get_object(ledger->map.json, "data"), key);
    CLEANUP_JSON json_object *json = NULL;
    if (isempty(text))
        json = type == json_type_array ? json_new_array() : json_new_object();
    else if (json_parse(text, strlen(text), &json, NULL) < 0 || !json_object_is_type(json, type))
        return fail(error, -EINVAL,
                    "\"%s\" in the ConfigMap %s/" DOCUMENT_NAME " is not a JSON %s. Delete the ConfigMap, and the "
                    "hosts write it anew from what they know",
                    key, ledger->map.namespace, json_type_to_name(type));
    *ret = MOVE(json);
    return 0;
}

static const char *map_uid(const Ledger *ledger) {
    return json_get_string(json_get_object(ledger->map.json, "metadata"), "uid");
}

static int64_t map_version(const Ledger *ledger) {
    int64_t version = 0;
    (void)parse_integer(or_else(json_get_metadata(ledger->map.json, "resourceVersion"), ""), &version);
    return version;
}

static void agree(Ledger *ledger, json_object *pauses) {
    CLEANUP_JSON json_object *agreed = json_new_object();
    json_set_string(agreed, "uid", map_uid(ledger));
    json_set_integer(agreed, "version", map_version(ledger));
    json_set(agreed, "pauses", json_object_get(pauses));
    if (json_object_equal(agreed, ledger->agreed))
        return;
    json_object_put(ledger->agreed);
    ledger->agreed = json_object_get(agreed);
    store_remember(ledger->cluster->store, ledger->cluster->name, TOPIC, KEY, MOVE(agreed));
}

static void on_read(Document *map, int result);

static void on_written(Document *map, int result) {
    Ledger *ledger = CONTAINER_OF(map, Ledger, map);
    if (result == -EAGAIN && ++ledger->conflicts < MAX_CONFLICTS) {
        document_read(map, on_read);
        return;
    }
    CLEANUP_JSON json_object *pauses = NULL;
    if (result >= 0 && read_entry(ledger, "pauses", json_type_array, &pauses, NULL) >= 0)
        agree(ledger, pauses);
    ledger->done(ledger->userdata, map->error);
}

/* Both return what to write, or NULL if the ConfigMap has it already. */
static json_object *reconcile_pauses(Ledger *ledger, json_object *theirs) {
    /* A ConfigMap that was deleted, made anew or taken back to a snapshot has ended no pause. */
    bool same_map = streq(json_get_string(ledger->agreed, "uid"), map_uid(ledger)) &&
                    map_version(ledger) >= json_get_integer(ledger->agreed, "version", 0);
    json_object *merged =
        shared_pauses_merge(ledger->cluster, same_map ? json_get_array(ledger->agreed, "pauses") : NULL, theirs);
    agree(ledger, theirs);
    return merged;
}

static json_object *reconcile_quotas(Ledger *ledger, json_object *theirs) {
    if (clock_boot() >= ledger->role.holds_until)
        return NULL;
    /* Only then, since a merge would undo the holder's own refunds. */
    if (ledger->role.takes_over)
        quotas_merge(ledger->cluster->quotas, theirs);
    CLEANUP_JSON json_object *ours = quotas_to_json(ledger->cluster->quotas);
    return json_object_equal(ours, theirs) ? NULL : MOVE(ours);
}

static void on_read(Document *map, int result) {
    Ledger *ledger = CONTAINER_OF(map, Ledger, map);
    CLEANUP_FREE char *error = xstrdup(map->error);
    CLEANUP_JSON json_object *their_pauses = NULL;
    CLEANUP_JSON json_object *their_quotas = NULL;
    if (result < 0 || read_entry(ledger, "pauses", json_type_array, &their_pauses, &error) < 0 ||
        read_entry(ledger, "quotas", json_type_object, &their_quotas, &error) < 0) {
        ledger->done(ledger->userdata, error);
        return;
    }

    CLEANUP_JSON json_object *pauses = reconcile_pauses(ledger, their_pauses);
    CLEANUP_JSON json_object *quotas = reconcile_quotas(ledger, their_quotas);
    if (!pauses && !quotas) {
        ledger->done(ledger->userdata, NULL);
        return;
    }

    CLEANUP_JSON json_object *draft = document_draft(map);
    if (pauses)
        json_set_string(draft_member(draft, "data"), "pauses", json_text(pauses));
    if (quotas)
        json_set_string(draft_member(draft, "data"), "quotas", json_text(quotas));
    document_write(map, draft, on_written);
}

void ledger_sync(Ledger *ledger, LedgerRole role) {
    ledger->role = role;
    ledger->conflicts = 0;
    document_read(&ledger->map, on_read);
}

Ledger *ledger_new(Cluster *cluster, const char *namespace, LedgerDone done, void *userdata) {
    Ledger *ledger = NEW(Ledger);
    *ledger = (Ledger){
        .map = { cluster->client, "v1", "ConfigMap", "configmaps", xstrdup(namespace) },
        .cluster = cluster,
        .done = done,
        .userdata = userdata,
    };
    /* Without the note every pause counts as new, and none is lost. */
    (void)store_get_note(cluster->store, cluster->name, TOPIC, KEY, &ledger->agreed);
    return ledger;
}

void ledger_free(Ledger *ledger) {
    if (!ledger)
        return;
    document_done(&ledger->map);
    json_object_put(ledger->agreed);
    free(ledger);
}
