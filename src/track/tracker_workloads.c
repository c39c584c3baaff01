/* The memory of workloads. Holds are not saved with it: the records that are held are the truth about those. */
#include <inttypes.h>

#include "track/sharing.h"
#include "track/tracker_private.h"
#include "track/workload_private.h"

/* A watch that has fallen silent is noticed within this time. */
#define LONGEST_LAG (2 * MINUTE)

#define OWN(member) FIELD(WorkloadMemory, member)
#define OWN_AS(key, member) FIELD_AS(key, WorkloadMemory, member)

static const Field fields[] = {
    { "kind", offsetof(WorkloadMemory, kind), FIELD_KIND },
    OWN(namespace),
    OWN(generation),
    OWN(template),
    OWN(template_since),
    OWN(images),
    OWN_AS("part_names", parts.names),
    OWN_AS("part_hashes", parts.hashes),
    OWN(healthy_template),
    OWN(ran_template),
    OWN(healthy_images),
    OWN_AS("healthy_part_names", healthy_parts.names),
    OWN_AS("healthy_part_hashes", healthy_parts.hashes),
    OWN(healthy_revision),
    OWN(healthy_replicas),
    OWN(failing_since),
    OWN(failing_reason),
    OWN(failing_registry),
    OWN(pull_failure),
    OWN(shared_until),
    OWN(failed_jobs),
    OWN(job_succeeded),
    OWN(job_failed),
    OWN(failed_job),
    OWN(changed_while_held),
    OWN(recovered_peer),
    OWN(released_at),
    OWN_AS("marks_reason", marks.reason),
    OWN_AS("marks_at", marks.at),
    OWN_AS("marks_by", marks.by),
    OWN_AS("marks_intent", marks.intent),
    OWN_AS("marks_replicas", marks.previous_replicas),
    OWN_AS("marks_advice", marks.advice),
    OWN_AS("marks_retries", marks.retries),
    OWN_AS("marks_retry_started", marks.retry_started),
    OWN_AS("marks_retry_failed", marks.retry_failed),
    OWN(adopted),
    OWN(spent_marks),
    OWN(restored_at),
    OWN(old_job),
    OWN_AS("last_comeback", comebacks[0]),
    OWN_AS("earlier_comeback", comebacks[1]),
    OWN(comeback_manager),
    { 0 },
};
static const MemoryType workload_type = { sizeof(WorkloadMemory), "workload", fields };

static void index_failing(Tracker *tracker, WorkloadMemory *memory) {
    if (memory->failing_since)
        set_put(&tracker->failing, memory);
    else
        set_remove(&tracker->failing, &memory->uid);
}

/* One job for all, so that a first list does not hold the JSON of every workload at once. */
static int write_unsaved(Store *store, StoreJob *job) {
    Tracker *tracker = CONTAINER_OF(job, Tracker, save);
    tracker->changed_since_write = false;
    const WorkloadMemory *memory;
    SET_FOREACH(memory, &tracker->unsaved) {
        CLEANUP_JSON json_object *json = fields_to_json(fields, memory);
        int r = store_put_note(store, tracker->cluster, workload_type.topic, format_uid(memory->uid).text, json);
        if (r < 0)
            return r;
    }
    return 0;
}

static void wrote_unsaved(StoreJob *job, int result) {
    Tracker *tracker = CONTAINER_OF(job, Tracker, save);
    /* Another job's callback may have changed a workload since the commit. */
    if (tracker->changed_since_write && result >= 0)
        store_queue(tracker->store, job);
    else
        set_done(&tracker->unsaved, NULL);
}

static bool is_adopted(const WorkloadMemory *memory) {
    return memory->marks.reason && !memory->hold;
}

static void save(Tracker *tracker, WorkloadMemory *memory) {
    if (!is_adopted(memory))
        atom_set(&memory->adopted, NULL);
    index_failing(tracker, memory);
    set_put(&tracker->unsaved, memory);
    tracker->changed_since_write = true;
    store_queue(tracker->store, &tracker->save);
}

static WorkloadMemory *memory_of(Tracker *tracker, Uid uid, Kind kind, const char *namespace) {
    WorkloadMemory *memory = memories_ensure(&tracker->workloads, uid);
    memory->kind = kind;
    atom_set(&memory->namespace, namespace);
    return memory;
}

static void set_hold(WorkloadMemory *memory, const Record *hold) {
    record_free(memory->hold);
    memory->hold = record_copy(hold);
    json_object_put(MOVE(memory->hold->logs));
    if (!marks_are_of(&memory->marks, hold))
        marks_set_from(&memory->marks, hold);
}

static int load_hold(void *userdata, const Record *record) {
    WorkloadMemory *memory = memory_of(userdata, uid_parse(record->uid), record->kind, record->namespace);
    if (!memory->hold)
        set_hold(memory, record);
    return 0;
}

int tracker_load_workloads(Tracker *tracker) {
    tracker->save = (StoreJob){ .write = write_unsaved, .done = wrote_unsaved, .insists = true };
    tracker->workloads = (Memories){ &workload_type, tracker->store, tracker->cluster };

    int r = memories_load(&tracker->workloads);
    WorkloadMemory *memory;
    SET_FOREACH(memory, &tracker->workloads.items)
        index_failing(tracker, memory);
    const RecordFilter held = { .cluster = tracker->cluster, .actions = actions_that_hold(), .held = true };
    return r < 0 ? r : store_each_record(tracker->store, &held, load_hold, tracker);
}

void tracker_close_workloads(Tracker *tracker) {
    store_unqueue(tracker->store, &tracker->save);
    const WorkloadMemory *memory;
    SET_FOREACH(memory, &tracker->unsaved)
        memories_save(&tracker->workloads, memory);
    SET_FOREACH(memory, &tracker->workloads.items)
        record_free(memory->hold);
    set_done(&tracker->unsaved, NULL);
    set_done(&tracker->failing, NULL);
    memories_done(&tracker->workloads);
}

typedef struct Renewal {
    WorkloadMemory *memory;
    const Observation *seen;
} Renewal;

static int renew_if_in_force(void *userdata, const Record *stop) {
    const Renewal *renewal = userdata;
    const Observation *seen = renewal->seen;
    if (!marks_are_of(&renewal->memory->marks, stop) || workload_left_hold(seen->workload, renewal->memory, stop))
        return 0;
    set_hold(renewal->memory, stop);
    Record *record = record_about(&seen->workload->object, ACTION_CHANGED, RESULT_DONE);
    record->message = xasprintf("the cluster went back to a state in which record %" PRId64 " holds it", stop->id);
    free(MOVE(record->actor));
    record->renews = stop->id;
    record->detail.hold = stop->id;
    seen->sink(seen->userdata, record);
    return 1;
}

/* A snapshot of etcd can bring back a hold that had ended. If its record is unreadable, its annotations hold it. */
static bool renew_hold(Tracker *tracker, WorkloadMemory *memory, const Observation *seen) {
    if (memory->hold || !memory->marks.intent || !seen->workload->stopped_by_reapd)
        return false;
    UidText uid = format_uid(memory->uid);
    const RecordFilter stops = {
        .cluster = tracker->cluster, .uid = uid.text, .actions = actions_that_hold(), .results = BIT(RESULT_DONE)
    };
    (void)store_each_record(tracker->store, &stops, renew_if_in_force, &(Renewal){ memory, seen });
    return memory->hold;
}

/* What has healed this one may have healed those that began failing with it. Their teams read its name in an Event. */
static void tell_held_peers(Tracker *tracker, const Object *recovered, Usec failing_since) {
    CLEANUP_FREE char *name = object_spelling(recovered->kind, recovered->namespace, recovered->name);
    WorkloadMemory *other;
    SET_FOREACH(other, &tracker->failing)
        if (other->marks.reason && llabs(other->failing_since - failing_since) <= SAME_TIME) {
            bool near = streq(other->namespace, recovered->namespace);
            atom_set(&other->recovered_peer, near ? name : "a workload in another namespace");
            save(tracker, other);
        }
}

void tracker_note_job(Tracker *tracker, const Job *gone) {
    WorkloadMemory *memory = gone->object.owner ? set_get(&tracker->workloads.items, &gone->object.owner->uid) : NULL;
    if (memory && workload_note_job(memory, gone))
        save(tracker, memory);
}

Usec tracker_observe_workload(Tracker *tracker, Observation *seen) {
    const Object *object = &seen->workload->object;
    WorkloadMemory *memory = memory_of(tracker, object->uid, object->kind, object->namespace);
    Usec next = NEVER;
    seen->signs = &tracker->signs;
    Usec lag_left = memory->written_at + LONGEST_LAG - clock_boot();
    if (!view_lags(seen->workload, memory) || lag_left <= 0)
        memory->written_over = 0;
    Usec failing_since = memory->failing_since;
    bool changed = workload_memory_advance(memory, seen, &next);
    changed |= renew_hold(tracker, memory, seen);
    if (is_adopted(memory) && !memory->adopted) {
        atom_set(&memory->adopted, object->name);
        changed = true;
    }
    if (memory->written_over)
        next = MIN(next, seen->now + lag_left);
    if (note_sharing(memory, &tracker->failing, seen->now) || changed)
        save(tracker, memory);
    if (failing_since && !memory->failing_since && !seen->workload->stopped)
        tell_held_peers(tracker, object, failing_since);
    return next;
}

void tracker_forget_workload(Tracker *tracker, Uid uid, TrackerSees sees, HistorySink sink, void *userdata) {
    WorkloadMemory *memory = set_get(&tracker->workloads.items, &uid);
    if (!memory || !sees(userdata, memory->kind, memory->namespace))
        return;
    if (memory->hold)
        sink(userdata, workload_released_record(memory->hold, NULL, "it was deleted"));
    record_free(memory->hold);
    set_remove(&tracker->failing, &uid);
    set_remove(&tracker->unsaved, &uid);
    memories_remove(&tracker->workloads, uid, true);
}

static void note_write(WorkloadMemory *memory, const Record *record) {
    memory->written_over = record->detail.intent.generation;
    memory->written_at = clock_boot();
}

void tracker_begin_hold(Tracker *tracker, const Record *hold) {
    WorkloadMemory *memory = memory_of(tracker, uid_parse(hold->uid), hold->kind, hold->namespace);
    set_hold(memory, hold);
    note_write(memory, hold);
    memory->changed_while_held = false;
    memory->released_at = 0;
    atom_set(&memory->recovered_peer, NULL);
    save(tracker, memory);
}

void tracker_note_retry(Tracker *tracker, const Record *record) {
    WorkloadMemory *memory = memory_of(tracker, uid_parse(record->uid), record->kind, record->namespace);
    if (memory->marks.reason)
        marks_advance(&memory->marks, record);
    if (record->action == ACTION_RETRY)
        workload_memory_begin_retry(memory);
    note_write(memory, record);
    save(tracker, memory);
}

void tracker_end_hold(Tracker *tracker, const Record *restore, Usec now) {
    WorkloadMemory *memory = memory_of(tracker, uid_parse(restore->uid), restore->kind, restore->namespace);
    workload_memory_end_hold(memory, marks_show_retry(&memory->marks) ? &memory->marks : NULL, now);
    if (restore->action == ACTION_RELEASE)
        memory->released_at = seconds_in(restore->detail.stopped_at);
    note_write(memory, restore);
    save(tracker, memory);
}

const WorkloadMemory *tracker_workload(const Tracker *tracker, Uid uid) {
    return set_get(&tracker->workloads.items, &uid);
}

const Set *tracker_failing(const Tracker *tracker) {
    return &tracker->failing;
}

const Set *tracker_workloads(const Tracker *tracker) {
    return &tracker->workloads.items;
}
