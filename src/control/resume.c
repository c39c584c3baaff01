/* resume. It ends the pause that it names and no other, unless it is told to end all within that. */
#include "base/text.h"
#include "control/pauses.h"

static bool is_everything(const Target *scope) {
    return !scope->cluster && !scope->namespace && !scope->name;
}

/* Whether the pause is of the very thing that SCOPE names. If AS_TYPED, it must also have been given as SCOPE is: for
 * one cluster, or for all. */
static bool is_named(const Target *scope, const Target *paused, bool as_typed) {
    return pause_scope_covers(scope, paused) &&
           (scope->name || (!paused->name && !scope->namespace == !paused->namespace)) &&
           (!as_typed || !scope->cluster == (!paused->cluster || paused->of_all));
}

static json_object *list_pauses(Call *call, const Target *scope, bool all, bool as_typed) {
    json_object *list = call_keep(call, json_new_array());
    for (size_t i = 0; i < pauses_count(call->fleet->pauses); i++) {
        const Pause *pause = pauses_at(call->fleet->pauses, i);
        bool planned = pause->scope.from > clock_wall();
        if (pause->until > clock_wall() && planned == json_get_bool(call->request, "planned") &&
            (all ? pause_scope_covers(scope, &pause->scope) : is_named(scope, &pause->scope, as_typed)))
            json_append(list, pause_to_json(pause));
    }
    return list;
}

/* NULL if the call has failed. */
static json_object *choose_pauses(Call *call, const Target *scope) {
    bool all = json_get_bool(call->request, "all");
    json_object *chosen = list_pauses(call, scope, all, true);
    if (all || is_everything(scope) || (json_length(chosen) && !scope->name))
        return chosen;
    if (!json_length(chosen))
        chosen = list_pauses(call, scope, false, false);

    /* One thing can have a planned pause beside another. */
    json_object *places = call_keep(call, json_new_array()), *seen = call_keep(call, json_new_object()), *each = NULL;
    JSON_FOREACH(each, chosen) {
        const Target target = target_from_json(each);
        json_object *place = call_keep(call, target_to_json(&target));
        if (!json_get_bool(seen, json_text(place)))
            json_append(places, json_object_get(each));
        json_set_bool(seen, json_text(place), true);
    }
    return !json_length(chosen) || call_single(call, places, NULL) ? chosen : NULL;
}

static bool overlap(const char *a, const char *b) {
    return !a || !b || streq(a, b);
}

/* Of the pauses that remain, a wider one keeps SCOPE paused, which is worth a warning. */
static void list_remaining(Call *call, const Target *scope) {
    for (size_t i = 0; i < pauses_count(call->fleet->pauses); i++) {
        const Pause *pause = pauses_at(call->fleet->pauses, i);
        const Target *other = &pause->scope;
        bool within = pause_scope_covers(scope, other);
        bool wider = !other->name && overlap(other->cluster, scope->cluster) &&
                     overlap(other->namespace, scope->namespace) && !(other->namespace && scope->kind == KIND_NODE);
        if (pause->until <= clock_wall() || !(within || wider))
            continue;
        const Record about = { .action = ACTION_PAUSE,
                               .result = RESULT_DONE,
                               .cluster = other->of_all ? NULL : (char *)other->cluster,
                               .namespace = (char *)other->namespace,
                               .kind = other->kind,
                               .name = (char *)other->name,
                               .detail.planned = other->from > clock_wall() };
        CLEANUP_FREE char *text = target_text(other), *how = describe_pause(pause);
        CLEANUP_FREE char *command = record_undo_command(&about);
        answer_add(call, within ? "sentences" : "warnings", "%s %s paused in %s, %s. To end that: %s", text,
                   about.detail.planned ? "will be" : "stays", or_else(other->cluster, "all clusters"), how, command);
    }
}

static void on_saved(void *userdata, const Record *record, int result) {
    (void)answer_take_record(userdata, record, result);
}

static void on_last_saved(void *userdata, const Record *record, int result) {
    Call *call = userdata;
    if (!answer_take_record(call, record, result))
        return;
    Target scope = target_from_json(call->request);
    list_remaining(call, &scope);
    call_exchange_pauses(call, scope.cluster, answer_when_shared);
}

static void end_nothing(Call *call, const Target *scope) {
    if (scope->cluster && !call_cluster(call, scope->cluster))
        return;
    if (is_everything(scope)) {
        bool others = json_length(list_pauses(call, scope, true, false));
        answer_add(call, "sentences",
                   json_get_bool(call->request, "planned") ? "No pause of everything is planned."
                   : others                                ? "There is no pause of everything."
                                                           : "Nothing is paused.");
        list_remaining(call, scope);
        call_answer(call, json_object_get(call->state));
        return;
    }

    CLEANUP_FREE char *text = target_text(scope);
    call_fail(call, EXIT_FAILURE, "%s has no %spause of its own",
              scope->namespace || scope->name ? text : scope->cluster,
              json_get_bool(call->request, "planned") ? "planned " : "");
    list_remaining(call, scope);
    json_object *line = NULL;
    JSON_FOREACH(line, json_get_array(call->state, "warnings"))
        call_hint(call, "%s", json_object_get_string(line));
    JSON_FOREACH(line, json_get_array(call->state, "sentences"))
        call_hint(call, "%s", json_object_get_string(line));
}

static void resume(Call *call, char *const *unread) {
    Target scope = target_from_json(call->request);
    json_object *chosen = choose_pauses(call, &scope), *each = NULL;
    if (!chosen)
        return;
    answer_begin(call);
    STRV_FOREACH(line, unread)
        answer_add(call, "warnings", "a pause from another host may remain in %s", *line);

    JSON_FOREACH(each, chosen) {
        const Pause pause = pause_from_json(each);
        bool last = index_each + 1 == json_length(chosen);
        fleet_resume(call->fleet, &pause, call->actor, last ? on_last_saved : on_saved, call_hold(call));
    }
    if (!json_length(chosen))
        end_nothing(call, &scope);
}

/* The pause may have been given on another host. */
void handle_resume(Call *call) {
    call_exchange_pauses(call, target_from_json(call->request).cluster, resume);
}
