/* What a restore is to undo: found by a record's ID, by an object's name, or by history's filters. */
#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "control/handlers.h"

/* A taint is undone with the confirm-off or fence that it belongs to. */
static Mask undoable_actions(void) {
    Mask actions = actions_that(DECLARES_OFF);
    for (ActionType action = 0; action < ACTION_COUNT; action++)
        if (action_info(action)->undo == UNDO_BY_RESTORE || action_info(action)->undo == UNDO_WHILE_HELD)
            actions |= BIT(action);
    return actions;
}

json_object *adopted_hold(const Cluster *cluster, const Object *object) {
    const Workload *workload = as_workload(object);
    if (!workload->stopped && !marks_show_retry(workload->marks))
        return NULL;
    const WorkloadMemory *memory = tracker_workload(cluster->tracker, object->uid);
    if ((memory && memory->hold) || !workload_is_adopted(workload, memory))
        return NULL;

    const Marks *marks = workload_marks(workload, memory);
    Usec time = 0;
    (void)time_parse(marks->at, &time);
    json_object *hold = object_to_json(cluster, object);
    json_set_time(hold, "time", time);
    json_set_string(hold, "action", action_name(stop_action(object->kind)));
    json_set_string(hold, "policy", marks->by);
    json_set_count(hold, "previous_replicas", marks->previous_replicas);
    json_set_string(hold, "message", marks->reason);
    return hold;
}

static void answer_with(Call *call, json_object *holds, const char *unread) {
    json_object *answer = json_new_object();
    json_set(answer, "targets", json_object_get(holds));
    json_set_string(answer, "unread", unread);
    call_answer(call, answer);
}

static void answer_with_one(Call *call, json_object *hold) {
    CLEANUP_JSON json_object *holds = json_new_array();
    json_append(holds, hold);
    answer_with(call, holds, NULL);
}

static bool is_undoable(const Record *record) {
    return ((BIT(record->action) & undoable_actions()) && record->result == RESULT_DONE) ||
           record_may_have_cut_power(record);
}

static void find_by_id(Call *call, int64_t id) {
    Target within = target_from_json(call->request);
    const RecordFilter filter = { .id = id, .cluster = within.cluster, .namespace = within.namespace };
    CLEANUP(record_freep) Record *record = NULL;
    int r = store_find_record(call->fleet->store, &filter, &record);
    if (r == -ENOENT) {
        call_fail(call, EXIT_FAILURE, "there is no record %" PRId64 "%s. To list what is held: reapctl history --held",
                  id, within.cluster || within.namespace ? " in that cluster and namespace" : "");
    } else if (r < 0) {
        call_fail(call, EXIT_FAILURE, "%s", store_read_error(call->fleet->store));
    } else if (is_undoable(record)) {
        answer_with_one(call, record_to_json(record));
    } else {
        call_fail(call, EXIT_FAILURE, "record %" PRId64 " (%s, %s) is nothing that restore can undo", id,
                  action_name(record->action), result_name(record->result));
        CLEANUP_FREE char *undo = record_undo_command(record);
        if (undo)
            call_hint(call, "You may mean: %s", undo);
    }
}

static int add_place(void *userdata, const Record *record) {
    json_object *places = userdata, *known = NULL;
    if (!is_undoable(record))
        return 0;
    json_object *place = target_to_json(&(Target){ record->cluster, record->namespace, record->kind, record->name });
    JSON_FOREACH(known, places)
        if (json_object_equal(known, place)) {
            json_object_put(place);
            return 0;
        }
    json_append(places, place);
    return 0;
}

static void answer_if_single(Call *call, json_object *matches, const char *unread) {
    json_object *found = call_single(call, matches, unread);
    if (found && unread)
        call_fail(call, EXIT_FAILURE, "it may be in another cluster too (%s); add --cluster %s", unread,
                  json_get_string(found, "cluster"));
    else if (found)
        answer_with_one(call, json_object_get(found));
}

/* Of several that have the name, only those that are held can be meant. */
static void on_named_searched(Call *call, json_object *matches, const char *unread) {
    json_object *held = call_keep(call, json_new_array()), *each = NULL;
    JSON_FOREACH(each, matches)
        if (json_get_string(each, "action"))
            json_append(held, json_object_get(each));
    answer_if_single(call, json_length(held) > 0 ? held : matches, unread);
}

static json_object *describe_named(UNUSED Call *call, const Cluster *cluster, const Object *object) {
    json_object *hold = as_workload(object) ? adopted_hold(cluster, object) : NULL;
    return hold ? hold : object_to_json(cluster, object);
}

/* A cluster whose API server is gone cannot be searched. */
static void add_lost_control_planes(const Call *call, const char *node, json_object *places) {
    ARRAY_FOREACH(cluster, call->fleet->clusters, call->fleet->n_clusters) {
        CLEANUP_STRV char **names = tracker_control_plane((*cluster)->tracker);
        if (strv_contains(names, node))
            json_append(places, target_to_json(&(Target){ (*cluster)->name, NULL, KIND_NODE, node }));
    }
}

static void find_by_name(Call *call) {
    Target target = call_target(call);
    if (target_is_whole(&target)) {
        answer_with_one(call, target_to_json(&target));
        return;
    }

    const RecordFilter filter = {
        .cluster = target.cluster,
        .namespace = target.namespace,
        .kind = target.kind,
        .name = target.name,
        .actions = undoable_actions(),
        .held = target.kind != KIND_NODE,
    };
    json_object *places = call_keep(call, json_new_array());
    int r = store_each_record(call->fleet->store, &filter, add_place, places);
    if (target.kind == KIND_NODE && json_length(places) == 0)
        add_lost_control_planes(call, target.name, places);
    if (r < 0)
        call_fail(call, EXIT_FAILURE, "%s", store_read_error(call->fleet->store));
    else if (json_length(places) > 0)
        answer_if_single(call, places, NULL);
    else
        call_search(call, (Search){ BIT(target.kind), describe_named, on_named_searched });
}

static int add_record(void *userdata, const Record *record) {
    json_append(userdata, record_to_json(record));
    return 0;
}

static json_object *describe_adopted(Call *call, const Cluster *cluster, const Object *object) {
    const RecordFilter filter = filter_from_json(call->request);
    CLEANUP_JSON json_object *hold = adopted_hold(cluster, object);
    Usec time = json_get_time(hold, "time");
    bool passes = !filter.actor && (!filter.actions || (filter.actions & BIT(stop_action(object->kind)))) &&
                  (!filter.results || (filter.results & BIT(RESULT_DONE))) &&
                  (!filter.policy || streq(filter.policy, json_get_string(hold, "policy"))) &&
                  (!filter.since || time >= filter.since) && (!filter.until || (time && time <= filter.until));
    return passes ? MOVE(hold) : NULL;
}

static void on_adopted_searched(Call *call, json_object *matches, const char *unread) {
    int64_t limit = filter_from_json(call->request).limit;
    json_object *hold = NULL;
    JSON_FOREACH(hold, matches)
        if (limit <= 0 || json_length(call->state) < (size_t)limit)
            json_append(call->state, json_object_get(hold));
    answer_with(call, call->state, unread);
}

static void find_all(Call *call) {
    RecordFilter filter = filter_from_json(call->request);
    filter.held = true;
    call->state = call_keep(call, json_new_array());
    int r = store_each_record(call->fleet->store, &filter, add_record, call->state);
    if (r < 0)
        call_fail(call, EXIT_FAILURE, "%s", store_read_error(call->fleet->store));
    else if (json_get_bool(call->request, "adopted"))
        call_search(call, (Search){ WORKLOAD_KINDS, describe_adopted, on_adopted_searched });
    else
        answer_with(call, call->state, NULL);
}

void handle_holds(Call *call) {
    Target target = target_from_json(call->request);
    int64_t id = json_get_integer(call->request, "id", 0);
    if (target.cluster && !call_cluster(call, target.cluster))
        return;

    if (id > 0)
        find_by_id(call, id);
    else if (json_get_bool(call->request, "all"))
        find_all(call);
    else if (target.name && (kind_is_workload(target.kind) || target.kind == KIND_NODE))
        find_by_name(call);
    else
        call_fail(call, EXIT_USAGE, "only a Deployment, StatefulSet, CronJob or node can be restored");
}
