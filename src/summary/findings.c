/* What only the history shows. */
#include <inttypes.h>

#include "summary/private.h"

#define OFTEN 3
#define BROKEN_WITHIN (30 * MINUTE)

void add_finding_about(const Summary *summary, const char *type, const Subject *subject, int64_t count,
                       const char *format, ...) {
    CLEANUP_FREE char *message = FORMATTED(format);
    json_object *finding = json_new_object();
    json_set_string(finding, "type", type);
    json_set_string(finding, "cluster", subject->cluster);
    json_set_string(finding, "object", subject->object);
    json_set_integer(finding, "count", count);
    json_set_string(finding, "message", message);
    add_listed(summary->json, "findings", finding);
}

void note_pattern(Summary *summary, Subject *subject, const Record *record) {
    if (record->action == ACTION_FAILING) {
        const char *node = json_get_string(record->detail.evidence, "only_on");
        subject->failures++;
        subject->next_failure = record->time;
        if (node)
            subject_of(summary, record->cluster, KIND_NODE, NULL, node)->lone_failures++;
    } else if (record->action == ACTION_CHANGED && !record->detail.hold && !subject->changed_before_recovery) {
        /* One that is followed by a recovery was a fix. */
        subject->deploys++;
        subject->broken_deploys += subject->next_failure && subject->next_failure - record->time <= BROKEN_WITHIN;
    }
    if (record->action == ACTION_CHANGED)
        subject->next_failure = 0;
}

static int compare_findings(const void *left, const void *right) {
    json_object *a = *(json_object *const *)left, *b = *(json_object *const *)right;
    int64_t order = json_get_integer(b, "count", 0) - json_get_integer(a, "count", 0);
    return order ? (order > 0) - (order < 0) : strcmp(json_text(a), json_text(b));
}

void add_findings(Summary *summary) {
    CLEANUP_JSON json_object *lone = json_new_object();
    const Subject *subject;
    SET_FOREACH(subject, &summary->subjects)
        if (subject->lone_failures)
            json_set_integer(lone, subject->cluster,
                             json_get_integer(lone, subject->cluster, 0) + subject->lone_failures);

    SET_FOREACH(subject, &summary->subjects) {
        if (subject->kind == KIND_NODE && subject->failures >= OFTEN)
            add_finding_about(summary, "failing-node", subject, subject->failures,
                              "it failed %" PRId64 " times. Check its hardware, its network and its kernel log",
                              subject->failures);
        /* Some pod is always the first to fail, so a node must stand out among the others. */
        if (subject->lone_failures >= OFTEN &&
            4 * subject->lone_failures >= 3 * json_get_integer(lone, subject->cluster, 0))
            add_finding_about(summary, "crashes-on-one-node", subject, subject->lone_failures,
                              "%" PRId64 " times, pods failed on it while the same workload was fine on other nodes",
                              subject->lone_failures);
        if (subject->broken_deploys >= 2 && 4 * subject->broken_deploys >= 3 * subject->deploys)
            add_finding_about(summary, "breaks-at-deploys", subject, subject->broken_deploys,
                              "it began failing after %" PRId64 " of its %" PRId64 " deploys", subject->broken_deploys,
                              subject->deploys);
    }
    json_object_array_sort(json_get_array(summary->json, "findings"), compare_findings);
}
