#include "recording/live_actions.h"

#include "base/text.h"
#include "judge/evidence.h"
#include "member/member.h"

/* The daemon and the recorder each know the server's clock to within a second, so an action can show in a recording
 * that much before it is due. A workload's failure is also timed from when each of them saw it begin. */
#define CLOCK_ERROR (SECOND - 1)
#define WORKLOAD_CLOCK_ERROR (3 * SECOND)

static const char *annotation_of(json_object *object, const char *key) {
    return json_get_string(json_get_object(json_get_object(object, "metadata"), "annotations"), key);
}

static bool is_stop_by_reapd(const Workload *before, json_object *after) {
    json_object *spec = json_get_object(after, "spec");
    const char *intent = annotation_of(after, INTENT_KEY);
    const char *key = kind_info(before->object.kind)->stop_key;
    bool stopped = json_get_integer(spec, key, -1) == 0 || json_get_bool(spec, key);
    return stopped && !before->stopped && intent && !(before->marks && streq(before->marks->intent, intent));
}

static bool ends_evidence(const Object *before, const RecordingEvent *event) {
    if (kind_is_workload(before->kind))
        return is_stop_by_reapd(as_workload(before), event->object);
    if (before->kind == KIND_POD)
        return event->type == EVENT_DELETED && before->deleted && !as_pod(before)->finished;
    return before->kind == KIND_NODE &&
           (event->type == EVENT_DELETED ||
            (annotation_of(event->object, OFF_KEY) && !labels_get(as_node(before)->annotations, OFF_KEY)));
}

static void record_unknown(Cluster *cluster, const Object *object, Verdict verdict) {
    verdict.action = stop_action(object->kind);
    Record *record = record_of_verdict(cluster, object, &verdict, RESULT_UNKNOWN);
    text_setf(&record->message, "reapd stopped it here, which cut the evidence short. The replay had not decided: %s",
              isempty(verdict.obstacle) ? verdict.finding : verdict.obstacle);
    cluster_report(cluster, record);
}

void live_actions_note(LiveActions *counts, Cluster *cluster, Kind kind, const RecordingEvent *event) {
    const Object *object = view_get(cluster->view, kind, uid_parse(json_get_metadata(event->object, "uid")));
    if (!object || object->damaged || !ends_evidence(object, event))
        return;

    bool is_workload = kind_is_workload(kind);
    counts->stopped += is_workload;
    cluster->replay_time = event->at + (is_workload ? WORKLOAD_CLOCK_ERROR : CLOCK_ERROR);
    Verdict verdict = judge_object(&member_of(cluster)->judge, object, (JudgeOptions){ 0 });
    cluster->replay_time = event->at;

    const Case *item = set_get(agenda_cases(member_of(cluster)->agenda), &object->uid);
    if (item && item->last_action != ACTION_NONE && item->last_action == verdict.action)
        return;

    bool undecided = verdict.outcome == OUTCOME_WAITING || verdict.guard == GUARD_RATE_LIMIT;
    if (is_workload && (undecided || verdict.outcome == OUTCOME_HEALTHY))
        record_unknown(cluster, object, verdict);
    else if (undecided)
        counts->removed++;
    else if (verdict.outcome >= OUTCOME_WITHHELD)
        agenda_simulate(member_of(cluster)->agenda, object, &verdict);
}

void live_actions_warn(const LiveActions *counts) {
    if (counts->stopped)
        log_warning("reapd was live during the recording, and made %zu scale-down%s or suspension%s. Each cut the "
                    "evidence about its workload short. Where this configuration had not yet decided, the result is "
                    "unknown",
                    counts->stopped, plural((int64_t)counts->stopped), plural((int64_t)counts->stopped));
    if (counts->removed)
        log_warning("reapd or someone else removed or fenced %zu of the stuck pods and nodes while this configuration "
                    "still waited, which cut the evidence about them short",
                    counts->removed);
}
