/* Pairs what reapd took away with its return. */
#include "summary/private.h"

#define UNDONE_WITHIN HOUR

static Mask beginnings(void) {
    return actions_that_hold() | (actions_that(TAKES_NODE_AWAY | DECLARES_OFF) & ~actions_that(FINISHES_DELETION));
}

static Mask ends(void) {
    return BIT(ACTION_RESTORE) | BIT(ACTION_RELEASE) | BIT(ACTION_RELEASED) | BIT(ACTION_UNTAINT) |
           BIT(ACTION_UNCORDON);
}

static bool is_by_person(const Record *end) {
    return end->action == ACTION_RELEASED ? startswith(end->actor, "kubectl") != NULL : !streq(end->actor, "reapd");
}

/* A release leaves it stopped, and so does its deletion. */
static bool brings_back(const Record *end) {
    return end->action != ACTION_RELEASE && (end->action != ACTION_RELEASED || end->detail.replicas > 0);
}

static const char *type_of(const Subject *subject, const Record *begin) {
    const Record *end = subject->end;
    if (begin->kind != KIND_NODE)
        return "stopped";
    if (begin->action == ACTION_DELETE_NODE)
        return "removed";
    bool by_its_rule = end && !is_by_person(end) && end->policy && streq(begin->policy, end->policy);
    return by_its_rule && subject->rebooted && !streq(end->reason, REASON_UNCORDONED) ? "repaired" : "out-of-service";
}

static void open_outage(Summary *summary, Subject *subject, const Record *begin) {
    const Record *end = subject->end;
    const char *type = type_of(subject, begin);
    json_object *outage = entry_about(begin);
    json_set_string(outage, "type", type);
    json_set_time(outage, "ended", end ? end->time : 0);
    json_set_string(outage, "ended_by", end && end->action != ACTION_RECOVERED ? end->actor : NULL);
    json_set_string(outage, "end_message", end ? end->message : NULL);
    json_set_bool(outage, "back", end && brings_back(end));
    json_set_integer(outage, "retries", subject->retries);
    json_object_put(subject->outage);
    subject->outage = json_object_get(outage);
    add_listed(cluster_entry(summary, begin->cluster), "outages", outage);

    if (begin->time >= summary->scope->since || streq(type, "repaired"))
        count_total(summary, begin->cluster, streq(type, "out-of-service") ? "out_of_service" : type);
    /* A quarantine asks for a person, so ending it undoes nothing. */
    if (end && is_by_person(end) && brings_back(end) && streq(begin->actor, "reapd") &&
        !action_does(begin->action, GIVES_UP) && end->time - begin->time < UNDONE_WITHIN)
        add_finding_about(summary, "undone", subject, 1,
                          "%s undid its %s after %s. If that action was wrong, change the rule or opt it out",
                          end->actor, action_name(begin->action),
                          format_duration((end->time - begin->time) / SECOND * SECOND).text);
}

/* A node's outage has several steps, and began with the first. */
static void note_beginning(Summary *summary, Subject *subject, const Record *record) {
    /* A node that was removed, and taken away again later, must have come back in between. */
    if (subject->outage && record->action == ACTION_DELETE_NODE) {
        json_object_put(MOVE(subject->outage));
        record_free(MOVE(subject->end));
    }
    if (!subject->outage)
        open_outage(summary, subject, record);
    json_set_integer(subject->outage, "id", record->id);
    json_set_time(subject->outage, "began", record->time);
    json_set_count(subject->outage, "seconds", subject->end ? MAX(subject->end->time - record->time, 0) / SECOND : -1);
    json_set_string(subject->outage, "message", record->message);
}

static void note_end(const Summary *summary, Subject *subject, const Record *record) {
    if (record->kind != KIND_NODE && brings_back(record))
        count_total(summary, record->cluster,
                    streq(record->actor, "reapd") ? "brought_back" : "brought_back_by_others");
    /* A repair's untaint is followed by its uncordon. */
    if (subject->end && !subject->outage && record->kind == KIND_NODE)
        return;
    record_free(subject->end);
    subject->end = record_copy(record);
    json_object_put(MOVE(subject->outage));
    subject->retries = 0;
    subject->rebooted = false;
}

/* A taint that is removed by hand leaves no record, so the node's recovery stands for that. A repair records its own
 * end, and a quarantine outlasts a recovery. */
static void note_recovery(const Summary *summary, Subject *subject, const Record *record) {
    if (record->action == ACTION_RECOVERED && !subject->in_quarantine) {
        record_free(subject->recovery);
        subject->recovery = record_copy(record);
        return;
    }
    bool repairs = record->action == ACTION_POWER_ON && streq(record->actor, "reapd");
    if (!repairs && !(BIT(record->action) & (beginnings() | ends())))
        return;
    subject->in_quarantine = record->action == ACTION_QUARANTINE;
    CLEANUP(record_freep) Record *recovery = MOVE(subject->recovery);
    if (recovery && (record->action == ACTION_FENCE || action_does(record->action, DECLARES_OFF)))
        note_end(summary, subject, recovery);
}

void note_outage(Summary *summary, Subject *subject, const Record *record) {
    if (record->result != RESULT_DONE)
        return;
    if (record->kind == KIND_NODE)
        note_recovery(summary, subject, record);
    subject->rebooted |= record->action == ACTION_REBOOT || record->action == ACTION_POWER_ON;
    if (BIT(record->action) & ends())
        note_end(summary, subject, record);
    else if (record->action == ACTION_RETRY)
        subject->retries++;
    else if (BIT(record->action) & beginnings())
        note_beginning(summary, subject, record);

    /* A workload's has one step, even if the end of the one before is not known. */
    if (record->kind != KIND_NODE && subject->outage) {
        json_object_put(MOVE(subject->outage));
        record_free(MOVE(subject->end));
        subject->retries = 0;
    }
}

typedef struct Earlier {
    Summary *summary;
    Subject *subject;
} Earlier;

static bool may_begin_earlier(const Subject *subject) {
    return subject->end || subject->outage;
}

static bool is_of_older_outage(const Subject *subject, const Record *record) {
    if (subject->outage)
        return BIT(record->action) & (ends() | BIT(ACTION_RECOVERED) | BIT(ACTION_DELETE_NODE));
    bool of_same_repair = record->action == ACTION_UNTAINT && subject->end->action == ACTION_UNCORDON;
    return (BIT(record->action) & ends()) && !of_same_repair;
}

static int note_earlier(void *userdata, const Record *record) {
    const Earlier *earlier = userdata;
    Subject *subject = earlier->subject;
    if (is_of_older_outage(subject, record))
        return 1;
    note_outage(earlier->summary, subject, record);
    return !may_begin_earlier(subject);
}

int close_outages(Summary *summary) {
    Subject *subject;
    SET_FOREACH(subject, &summary->subjects) {
        const RecordFilter filter = {
            .cluster = subject->cluster,
            .namespace = subject->namespace,
            .name = subject->name,
            .kind = subject->kind,
            .actions = beginnings() | ends() | BIT(ACTION_RETRY) | BIT(ACTION_POWER_ON) | BIT(ACTION_RECOVERED),
            .results = BIT(RESULT_DONE),
            .until = summary->scope->since - 1,
        };
        int r = may_begin_earlier(subject)
                    ? store_each_record(summary->store, &filter, note_earlier, &(Earlier){ summary, subject })
                    : 0;
        if (r < 0)
            return r;
    }
    return 0;
}
