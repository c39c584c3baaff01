#include "track/pause.h"

#include "base/text.h"
#include "store/notes.h"

#define TOPIC "pause"

typedef struct Entry {
    Pause pause;
    json_object *json; /* owns the strings of the pause */
} Entry;

struct Pauses {
    Store *store;
    Entry *entries;
    size_t count;
};

json_object *pause_to_json(const Pause *pause) {
    json_object *json = json_new_object();
    json_set_string(json, "cluster", pause->scope.cluster);
    json_set_string(json, "namespace", pause->scope.namespace);
    json_set_string(json, "kind", kind_info(pause->scope.kind)->name);
    json_set_string(json, "name", pause->scope.name);
    if (pause->scope.of_all)
        json_set_bool(json, "of_all", true);
    if (pause->scope.from)
        json_set_time(json, "from", pause->scope.from);
    json_set_time(json, "since", pause->since);
    /* Rounded up, so that a pause never ends early. */
    json_set_time(json, "until", usec_add(pause->until, SECOND - 1));
    json_set_string(json, "reason", pause->reason);
    json_set_string(json, "actor", pause->actor);
    return json;
}

Pause pause_from_json(json_object *json) {
    return (Pause){
        .scope.cluster = json_get_string(json, "cluster"),
        .scope.namespace = json_get_string(json, "namespace"),
        .scope.kind = kind_parse(json_get_string(json, "kind")),
        .scope.name = json_get_string(json, "name"),
        .scope.of_all = json_get_bool(json, "of_all"),
        .scope.from = json_get_time(json, "from"),
        .since = json_get_time_or(json, "since", 0),
        .until = json_get_time_or(json, "until", NEVER),
        .reason = json_get_string(json, "reason"),
        .actor = json_get_string(json, "actor"),
    };
}

char *pause_terms(const Pause *pause) {
    Buffer text = { 0 };
    if (pause->scope.from)
        buffer_printf(&text, "from %s ", format_time(pause->scope.from).text);
    buffer_printf(&text, "until %s", pause->until == NEVER ? "resumed" : format_time(pause->until).text);
    if (!isempty(pause->reason))
        buffer_printf(&text, ": %s", pause->reason);
    return buffer_take(&text);
}

static char *scope_key(const PauseScope *scope) {
    return xasprintf("%s/%s/%s/%s%s%s%s", or_else(scope->cluster, ""), or_else(scope->namespace, ""),
                     or_else(kind_info(scope->kind)->name, ""), or_else(scope->name, ""), scope->of_all ? "/all" : "",
                     scope->from ? "/" : "", scope->from ? format_time(scope->from).text : "");
}

bool pause_scope_covers(const PauseScope *scope, const PauseScope *target) {
    return (!scope->cluster || streq(scope->cluster, target->cluster)) &&
           (!scope->namespace || streq(scope->namespace, target->namespace)) &&
           (scope->kind == KIND_NONE || scope->kind == target->kind) &&
           (!scope->name || streq(scope->name, target->name));
}

static void add(void *userdata, UNUSED const char *key, json_object *json) {
    Pauses *pauses = userdata;
    *APPEND(pauses->entries, pauses->count) = (Entry){ pause_from_json(json), json_object_get(json) };
}

int pauses_new(Store *store, Pauses **ret) {
    Pauses *pauses = NEW(Pauses);
    pauses->store = store;
    int r = store_each_note(store, "", TOPIC, add, pauses);
    if (r < 0) {
        pauses_free(pauses);
        return r;
    }
    *ret = pauses;
    return 0;
}

void pauses_free(Pauses *pauses) {
    if (!pauses)
        return;
    ARRAY_FOREACH(entry, pauses->entries, pauses->count)
        json_object_put(entry->json);
    free(pauses->entries);
    free(pauses);
}

bool pauses_remove(Pauses *pauses, const PauseScope *scope) {
    Entry *entry = (Entry *)pauses_get(pauses, scope);
    if (!entry)
        return false;
    CLEANUP_FREE char *key = scope_key(scope);
    store_remember(pauses->store, "", TOPIC, key, NULL);
    json_object_put(entry->json);
    *entry = pauses->entries[--pauses->count];
    return true;
}

void pauses_set(Pauses *pauses, const Pause *pause) {
    json_object *json = pause_to_json(pause);
    const Pause copy = pause_from_json(json);
    CLEANUP_FREE char *key = scope_key(&copy.scope);
    pauses_remove(pauses, &copy.scope);
    add(pauses, key, json);
    store_remember(pauses->store, "", TOPIC, key, json);
}

size_t pauses_count(const Pauses *pauses) {
    return pauses->count;
}

size_t pauses_in_force_count(const Pauses *pauses, Usec now) {
    size_t count = 0;
    ARRAY_FOREACH(entry, pauses->entries, pauses->count)
        count += entry->pause.scope.from <= now && now < entry->pause.until;
    return count;
}

const Pause *pauses_at(const Pauses *pauses, size_t index) {
    return &pauses->entries[index].pause;
}

const Pause *pauses_get(const Pauses *pauses, const PauseScope *scope) {
    ARRAY_FOREACH(entry, pauses->entries, pauses->count)
        if (pause_scope_covers(&entry->pause.scope, scope) && pause_scope_covers(scope, &entry->pause.scope) &&
            entry->pause.scope.of_all == scope->of_all && entry->pause.scope.from == scope->from)
            return &entry->pause;
    return NULL;
}

const Pause *pauses_find(const Pauses *pauses, const PauseScope *target, Usec now) {
    const Pause *longest = NULL;
    ARRAY_FOREACH(entry, pauses->entries, pauses->count)
        if (entry->pause.scope.from <= now && entry->pause.until > (longest ? longest->until : now) &&
            pause_scope_covers(&entry->pause.scope, target))
            longest = &entry->pause;
    return longest;
}
