/* approve and deny. An answer is kept with the object's episode, and the agenda then judges the object as always. */
#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "control/handlers.h"
#include "judge/facts.h"

#define OUTCOME_WAIT (20 * SECOND)
#define OUTCOME_POLL (100 * MSEC)

typedef struct Approval {
    Record *request;
    bool approves;
    Record *answer; /* once it is saved */
    Timer *timer;
} Approval;

static void approval_free(void *pointer) {
    Approval *approval = pointer;
    record_free(approval->request);
    record_free(approval->answer);
    free(approval);
}

static void reply(Call *call, const Record *outcome, const char *advice) {
    const Record *answer = ((Approval *)call->state)->answer;
    json_object *json = target_to_json(&(Target){ answer->cluster, answer->namespace, answer->kind, answer->name });
    describe_outcome(json, outcome ? outcome : answer, NULL);
    if (advice)
        json_set_string(json, "advice", advice);
    call_answer(call, json);
}

static void await_outcome(void *userdata) {
    Call *call = userdata;
    const Approval *approval = call->state;
    const Record *request = approval->request;
    RecordFilter filter = { .cluster = request->cluster,
                            .uid = request->uid,
                            .actions = BIT(request->action),
                            .results = ~BIT(RESULT_WITHHELD),
                            .after = approval->answer->id };
    CLEANUP(record_freep) Record *outcome = NULL;
    if (store_find_record(call->fleet->store, &filter, &outcome) < 0) {
        filter.results = BIT(RESULT_WITHHELD);
        (void)store_find_record(call->fleet->store, &filter, &outcome);
    }
    bool ended = outcome && !record_is_open(outcome);
    if (ended && outcome->result == RESULT_WITHHELD)
        reply(call, NULL, outcome->message);
    else if (ended)
        reply(call, outcome, NULL);
    else if (clock_boot() - call->began >= OUTCOME_WAIT)
        reply(call, NULL, "It has not been done yet. To see how it stands: reapctl status");
    else
        timer_start(approval->timer, OUTCOME_POLL);
}

static void on_saved(void *userdata, const Record *record, int result) {
    Call *call = userdata;
    if (!call_unhold(call))
        return;
    Approval *approval = call->state;
    approval->answer = record_copy(record);
    if (result < 0)
        call_fail(call, EXIT_FAILURE, "that holds while reapd runs, but could not be saved: %s", strerror(-result));
    else if (approval->approves && call->fleet->mode->automatic)
        await_outcome(call);
    else
        reply(call, NULL, approval->approves ? "reapd is not running, and does it when it next runs" : NULL);
}

static void give_answer(Call *call, Cluster *cluster) {
    const Approval *approval = call->state;
    const Record *request = approval->request;
    Uid uid = uid_parse(request->uid);
    episodes_answer(cluster->episodes, uid, approval->approves, or_else(call->actor, "an operator"));

    Record *record =
        record_of_scope(approval->approves ? ACTION_APPROVE : ACTION_DENY,
                        &(Target){ cluster->name, request->namespace, request->kind, request->name }, call->actor);
    record->uid = xstrdup(request->uid);
    record->policy = xstrdup(request->policy);
    record->reason = xstrdup(json_get_string(call->request, "reason"));
    record->message = xasprintf("the %s that record %" PRId64 " asked for%s%s", action_name(request->action),
                                request->id, record->reason ? ": " : "", or_else(record->reason, ""));
    report(cluster->reporter, record, on_saved, call_hold(call));
    if (call->fleet->mode->automatic)
        agenda_review(member_of(cluster)->agenda);
}

/* Fails the call unless the request still stands, and can take this answer. */
static bool is_open(Call *call, const Cluster *cluster) {
    const Approval *approval = call->state;
    const Record *request = approval->request;
    Uid uid = uid_parse(request->uid);
    const Episode *episode = episodes_get(cluster->episodes, uid);
    const Object *object = view_get(cluster->view, request->kind, uid);
    int64_t standing = find_approval_request(cluster, uid, request->action);
    if (standing != request->id) {
        call_fail(call, EXIT_FAILURE,
                  "record %" PRId64 " no longer asks for approval: it has been answered, or the trouble or the "
                  "object has gone",
                  request->id);
        if (standing)
            call_hint(call, "A newer record asks now: reapctl show %" PRId64, standing);
    } else if (episode->approved_by &&
               (approval->approves || (object && actions_lock(&member_of(cluster)->remedies.actions, object)))) {
        call_fail(call, EXIT_FAILURE, "%s has approved it already", episode->approved_by);
    } else if (episode->denied_by && !json_get_bool(call->request, "overrule")) {
        call_fail(call, EXIT_FAILURE, "%s has denied it%s", episode->denied_by,
                  approval->approves ? ". To go ahead after all, add --overrule" : " already");
    }
    return !call->reply;
}

static void approve_in(Call *call, Cluster *cluster) {
    const Record *request = ((Approval *)call->state)->request;
    const Object *object = view_get(cluster->view, request->kind, uid_parse(request->uid));
    if (!is_open(call, cluster))
        return;
    if (!object) {
        call_fail(call, EXIT_FAILURE, "cannot approve it: %s",
                  or_else(cluster_stale(cluster, BIT(request->kind), request->namespace),
                          "the object is gone, and a new one of the same name has to ask for itself"));
        return;
    }

    Reads reads = { .since = call->began };
    Verdict verdict = judge_object(&member_of(cluster)->judge, object, (JudgeOptions){ .reads = &reads });
    if (reads.awaited)
        call_await_lookups(call, cluster->name, approve_in);
    else if (verdict.guard != GUARD_APPROVAL || verdict.action != request->action)
        call_fail(call, EXIT_FAILURE, "it does not wait for approval now, so nothing was approved: %s",
                  or_else(verdict.obstacle, verdict.finding));
    else if (call->fleet->mode->automatic && !cluster_leads(cluster))
        call_fail(call, EXIT_FAILURE, "this host does not hold the Lease. The host that does asks for itself");
    else
        give_answer(call, cluster);
}

void handle_approval(Call *call) {
    Target within = target_from_json(call->request);
    int64_t id = json_get_integer(call->request, "id", 0);
    const RecordFilter filter = { .id = id, .cluster = within.cluster, .namespace = within.namespace };
    Approval *approval = call->state = call_defer(call, approval_free, NEW(Approval));
    approval->approves = streq(json_get_string(call->request, "command"), "approve");
    approval->timer = call_timer(call, await_outcome, call);

    int r = id > 0 ? store_find_record(call->fleet->store, &filter, &approval->request) : -ENOENT;
    if (r < 0 && r != -ENOENT) {
        call_fail(call, EXIT_FAILURE, "%s", store_read_error(call->fleet->store));
    } else if (r < 0 || approval->request->guard != GUARD_APPROVAL) {
        call_fail(call, EXIT_FAILURE, "no record %" PRId64 " asks for approval. To list what waits: reapctl status",
                  id);
    } else if (approval->approves) {
        call_await_view(call, approval->request->cluster, approve_in);
    } else {
        Cluster *cluster = call_cluster(call, approval->request->cluster);
        if (cluster && is_open(call, cluster))
            give_answer(call, cluster);
    }
}
