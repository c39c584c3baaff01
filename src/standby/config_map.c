/* The ConfigMap in which the hosts of one cluster keep its pauses and its spent quota. Any host may change a pause.
 * Only the holder of the Lease writes the quota, and its successor reads it. */
#include <errno.h>

#include "standby/private.h"
#include "store/notes.h"

#define TOPIC "ledger"
#define KEY "agreed"
#define MAX_CONFLICTS 5

struct ConfigMap {
    SharedObject object;
    Cluster *cluster;
    StepDone done;
    void *userdata;

    Usec holds_until;
    bool takes_over;
    unsigned conflicts;
    /* {uid, version, pauses}: the ConfigMap when this host last agreed with it. It tells a pause that was given here
     * from one that was ended elsewhere, across restarts too. */
    json_object *agreed;
};

static const char *entry_text(const ConfigMap *map, const char *key) {
    return json_get_string(json_get_object(map->object.json, "data"), key);
}

static int read_entry(const ConfigMap *map, const char *key, json_type type, json_object **ret, char **error) {
    const char *text = entry_text(map, key);
    CLEANUP_JSON json_object *json = NULL;
    if (isempty(text))
        json = type == json_type_array ? json_new_array() : json_new_object();
    else if (json_parse(text, strlen(text), &json, NULL) < 0 || !json_object_is_type(json, type))
        return fail(error, -EINVAL,
                    "\"%s\" in the ConfigMap %s/" SHARED_OBJECT_NAME " is not a JSON %s. Delete the ConfigMap, and the "
                    "hosts write it anew from what they know",
                    key, map->object.namespace, json_type_to_name(type));
    *ret = MOVE(json);
    return 0;
}

static const char *map_uid(const ConfigMap *map) {
    return json_get_string(json_get_object(map->object.json, "metadata"), "uid");
}

static int64_t map_version(const ConfigMap *map) {
    int64_t version = 0;
    (void)parse_integer(or_else(json_get_metadata(map->object.json, "resourceVersion"), ""), &version);
    return version;
}

static void agree(ConfigMap *map, json_object *pauses) {
    CLEANUP_JSON json_object *agreed = json_new_object();
    json_set_string(agreed, "uid", map_uid(map));
    json_set_integer(agreed, "version", map_version(map));
    json_set(agreed, "pauses", json_object_get(pauses));
    if (json_object_equal(agreed, map->agreed))
        return;
    json_replace(&map->agreed, json_object_get(agreed));
    store_remember(map->cluster->store, map->cluster->name, TOPIC, KEY, MOVE(agreed));
}

static void on_read(SharedObject *object, int result);

static void on_written(SharedObject *object, int result) {
    ConfigMap *map = CONTAINER_OF(object, ConfigMap, object);
    if (result == -EAGAIN && ++map->conflicts < MAX_CONFLICTS) {
        shared_object_read(object, on_read);
        return;
    }
    CLEANUP_JSON json_object *pauses = NULL;
    if (result >= 0 && read_entry(map, "pauses", json_type_array, &pauses, NULL) >= 0)
        agree(map, pauses);
    map->done(map->userdata, object->error);
}

/* Both return what to write, or NULL if the ConfigMap has it already. */
static json_object *reconcile_pauses(ConfigMap *map, json_object *theirs) {
    /* A ConfigMap that was deleted, made anew or taken back to a snapshot has ended no pause. */
    bool same_map = streq(json_get_string(map->agreed, "uid"), map_uid(map)) &&
                    map_version(map) >= json_get_integer(map->agreed, "version", 0);
    json_object *merged =
        shared_pauses_merge(map->cluster, same_map ? json_get_array(map->agreed, "pauses") : NULL, theirs);
    agree(map, theirs);
    return merged;
}

static char *reconcile_quotas(ConfigMap *map, json_object *theirs) {
    bool holds = clock_boot() < map->holds_until;
    /* Counts are merged only at a takeover, since a merge would undo refunds. */
    quotas_merge(map->cluster->quotas, theirs, !holds || !map->takes_over);
    if (!holds)
        return NULL;
    CLEANUP_FREE char *ours = quotas_to_text(map->cluster->quotas);
    return streq(ours, or_else(entry_text(map, "quotas"), "{}")) ? NULL : MOVE(ours);
}

static void on_read(SharedObject *object, int result) {
    ConfigMap *map = CONTAINER_OF(object, ConfigMap, object);
    CLEANUP_FREE char *error = xstrdup(object->error);
    CLEANUP_JSON json_object *their_pauses = NULL;
    CLEANUP_JSON json_object *their_quotas = NULL;
    if (result < 0 || read_entry(map, "pauses", json_type_array, &their_pauses, &error) < 0 ||
        read_entry(map, "quotas", json_type_object, &their_quotas, &error) < 0) {
        map->done(map->userdata, error);
        return;
    }

    CLEANUP_JSON json_object *pauses = reconcile_pauses(map, their_pauses);
    CLEANUP_FREE char *quotas = reconcile_quotas(map, their_quotas);
    if (!pauses && !quotas) {
        map->done(map->userdata, NULL);
        return;
    }

    CLEANUP_JSON json_object *draft = shared_object_draft(object);
    if (pauses)
        json_set_string(draft_member(draft, "data"), "pauses", json_text(pauses));
    if (quotas)
        json_set_string(draft_member(draft, "data"), "quotas", quotas);
    shared_object_write(object, draft, on_written);
}

void config_map_sync(ConfigMap *map, Usec holds_until, bool takes_over) {
    map->holds_until = holds_until;
    map->takes_over = takes_over;
    map->conflicts = 0;
    shared_object_read(&map->object, on_read);
}

ConfigMap *config_map_new(Cluster *cluster, const char *namespace, StepDone done, void *userdata) {
    ConfigMap *map = NEW(ConfigMap);
    *map = (ConfigMap){
        .object = { cluster->client, "v1", "ConfigMap", "configmaps", xstrdup(namespace) },
        .cluster = cluster,
        .done = done,
        .userdata = userdata,
    };
    /* Without the note every pause counts as new, and none is lost. */
    (void)store_get_note(cluster->store, cluster->name, TOPIC, KEY, &map->agreed);
    return map;
}

void config_map_free(ConfigMap *map) {
    if (!map)
        return;
    shared_object_done(&map->object);
    json_object_put(map->agreed);
    free(map);
}
