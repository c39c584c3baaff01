/* pause. It needs no cluster that answers, unless an object's place is left to be found. */
#include "base/text.h"
#include "control/pauses.h"

static Pause wanted_pause(const Call *call) {
    return pause_from_json(json_get_object(call->state, "pause"));
}

/* A longer pause is never shortened. Another host's pause of all clusters arrives here as one for each cluster. */
static const Pause *find_longer(const Call *call) {
    Pause wanted = wanted_pause(call);
    const Pause *old = pauses_get(call->fleet->pauses, &wanted.scope);
    if (!old && !wanted.scope.cluster && call->fleet->n_clusters == 1) {
        wanted.scope.cluster = call->fleet->clusters[0]->name;
        wanted.scope.of_all = true;
        old = pauses_get(call->fleet->pauses, &wanted.scope);
    }
    return old && old->until > wanted.until ? old : NULL;
}

static void conclude(Call *call, char *const *failures) {
    if (failures) {
        answer_when_shared(call, failures);
        return;
    }
    const Pause *longer = find_longer(call);
    CLEANUP_FREE char *text = longer ? describe_pause(longer) : NULL;
    if (longer)
        answer_add(call, "warnings", "a longer pause stays in force, %s. To shorten it, resume first", text);
    answer_if_present(call, wanted_pause(call).scope);
}

static void on_saved(void *call, const Record *record, int result) {
    if (answer_take_record(call, record, result))
        call_exchange_pauses(call, record->cluster, conclude);
}

static void set_unless_longer(Call *call, char *const *failures) {
    const Pause pause = wanted_pause(call);
    if (find_longer(call))
        conclude(call, failures);
    else
        fleet_pause(call->fleet, &pause, on_saved, call_hold(call));
}

/* UNREAD is as for SearchDone. */
static void begin_pause(Call *call, Target scope, const char *unread) {
    answer_begin(call);
    if (unread)
        answer_add(call, "warnings", "it is paused in %s only, and may be in another cluster too (%s)", scope.cluster,
                   unread);

    Usec now = clock_wall(), duration = json_get_integer(call->request, "duration", 0);
    Usec from = json_get_time_or(call->request, "begins", now);
    scope.from = from > now ? from : 0;
    const Pause pause = {
        .scope = scope,
        .since = MAX(from, now),
        .until = duration > 0 ? usec_add(from, duration) : NEVER,
        .reason = json_get_string(call->request, "reason"),
        .actor = call->actor,
    };
    json_set(call->state, "pause", pause_to_json(&pause));
    /* The longer one may have been ended on another host. */
    if (find_longer(call))
        call_exchange_pauses(call, wanted_pause(call).scope.cluster, set_unless_longer);
    else
        set_unless_longer(call, NULL);
}

static void on_searched(Call *call, json_object *matches, const char *unread) {
    json_object *found = call_single(call, matches, unread);
    if (found)
        begin_pause(call, target_from_json(found), unread);
}

void handle_pause(Call *call) {
    Target given = target_from_json(call->request), target = call_target(call);
    if (given.cluster && !call_cluster(call, given.cluster))
        return;
    if (given.kind == KIND_NONE)
        begin_pause(call, given, NULL);
    else if (target_is_whole(&target))
        begin_pause(call, target, NULL);
    else
        call_search(call, (Search){ BIT(target.kind), .done = on_searched });
}
