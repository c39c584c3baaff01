#include "judge/lookups.h"

#include "base/loop.h"
#include "base/text.h"
#include "view/fetch.h"

#define KEEP_UNUSED (20 * MINUTE)

typedef struct Asker {
    Kind kind;
    Uid uid;
} Asker;

typedef struct Entry {
    char *key;
    Lookups *lookups;
    Kind kind;
    char *namespace, *name;

    Lookup answer;
    Fetch *answered; /* has the answer's view */
    char *error;
    Usec began, used; /* on clock_boot(); began is the answer's */

    Fetch *reading;
    Usec reading_began, reading_at;
    Timer start;
    Asker *askers;
    size_t n_askers;
} Entry;

struct Lookups {
    const Cluster *cluster;
    Set entries;
    size_t busy;
    void (*answered)(void *userdata, Kind kind, Uid uid);
    void *userdata;
};

Lookups *lookups_new(const Cluster *cluster, void (*answered)(void *userdata, Kind kind, Uid uid), void *userdata) {
    Lookups *lookups = NEW(Lookups);
    *lookups = (Lookups){ cluster, { .key = SET_BY_STRING }, .answered = answered, .userdata = userdata };
    return lookups;
}

static void entry_free(void *item) {
    Entry *entry = item;
    timer_done(&entry->start);
    fetch_free(entry->reading);
    fetch_free(entry->answered);
    free(entry->askers);
    free(entry->error);
    free(entry->name);
    free(entry->namespace);
    free(entry->key);
    free(entry);
}

void lookups_free(Lookups *lookups) {
    set_done(&lookups->entries, entry_free);
    free(lookups);
}

static void on_read(void *userdata, const View *view, const char *error) {
    Entry *entry = userdata;
    Lookups *lookups = entry->lookups;
    const char *resource = kind_info(entry->kind)->resource;

    text_set(&entry->error, NULL);
    if (error || view_damaged(view, entry->kind))
        entry->error = xasprintf("cannot read %s (%s)", resource, or_else(error, "one could not be decoded"));
    fetch_free(entry->answered);
    entry->answered = MOVE(entry->reading);
    entry->began = entry->reading_began;
    entry->answer = (Lookup){ entry->error ? NULL : view, entry->error, entry->reading_at, entry->answer.lease };

    if (!entry->error && entry->kind == KIND_LEASE) {
        const Lease *lease = as_lease(view_find(view, KIND_LEASE, entry->namespace, entry->name));
        entry->answer.lease =
            lease ? lease_memory_advance(entry->answer.lease, lease, entry->reading_at) : (LeaseMemory){ 0 };
    }

    ARRAY_FOREACH(asker, entry->askers, entry->n_askers)
        lookups->answered(lookups->userdata, asker->kind, asker->uid);
    free(MOVE(entry->askers));
    entry->n_askers = 0;
    lookups->busy--;
}

static void start_read(void *userdata) {
    Entry *entry = userdata;
    const Cluster *cluster = entry->lookups->cluster;
    entry->reading_began = clock_boot();
    entry->reading_at = cluster_now(cluster);
    entry->reading = fetch_new(cluster->client, on_read, entry);
    if (entry->name)
        fetch_get(entry->reading, entry->kind, entry->namespace, entry->name);
    else
        fetch_list(entry->reading, entry->kind, entry->namespace, NULL,
                   entry->kind == KIND_EVENT ? "reason=Failed" : NULL);
}

static Entry *entry_for(Lookups *lookups, LookupQuery query) {
    CLEANUP_FREE char *key = xasprintf("%d/%s/%s", query.kind, or_else(query.namespace, ""), or_else(query.name, ""));
    Entry *entry = set_get(&lookups->entries, key);
    if (entry)
        return entry;
    entry = NEW(Entry);
    *entry = (Entry){ MOVE(key),           lookups,
                      query.kind,          xstrdup(query.namespace),
                      xstrdup(query.name), .start = { .fire = start_read, .userdata = entry } };
    set_put(&lookups->entries, entry);
    return entry;
}

Lookup lookups_get(Lookups *lookups, LookupQuery query, const Object *asker, Reads *reads) {
    if (!lookups->cluster->client)
        return (Lookup){ 0 };

    Entry *entry = entry_for(lookups, query);
    entry->used = clock_boot();
    if (entry->answered && entry->answer.at >= query.after && (!reads || entry->began >= reads->since)) {
        if (reads)
            reads->oldest = reads->oldest ? MIN(reads->oldest, entry->began) : entry->began;
        return entry->answer;
    }

    if (reads) {
        reads->awaited = true;
        /* From the loop, so that all that are due in this turn share the read. */
        if (entry->n_askers == 0) {
            lookups->busy++;
            timer_start(&entry->start, MAX(query.after - cluster_now(lookups->cluster), 0));
        }
        if (entry->n_askers == 0 || !uid_equal(entry->askers[entry->n_askers - 1].uid, asker->uid))
            *APPEND(entry->askers, entry->n_askers) = (Asker){ asker->kind, asker->uid };
    }
    return (Lookup){ .error = "the API server has not answered yet" };
}

bool lookups_idle(const Lookups *lookups) {
    return lookups->busy == 0;
}

const char *lookups_error(const Lookups *lookups) {
    const Entry *entry;
    /* An account that is confined to some namespaces is not expected to read what lies outside them. */
    SET_FOREACH(entry, &lookups->entries)
        if (entry->error && (entry->namespace || !lookups->cluster->config->namespaces))
            return entry->error;
    return NULL;
}

void lookups_sweep(Lookups *lookups) {
    const Entry *entry;
    SET_FOREACH(entry, &lookups->entries)
        if (entry->n_askers == 0 && clock_boot() - entry->used > KEEP_UNUSED)
            entry_free(set_remove(&lookups->entries, entry->key));
}
