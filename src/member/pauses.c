/* Beginning and ending pauses, each with its record. */
#include "base/text.h"
#include "member/member.h"

Record *record_of_scope(ActionType action, const PauseScope *scope, const char *actor) {
    Record *record = record_new(action, RESULT_DONE);
    record->cluster = xstrdup(scope->cluster);
    record->namespace = xstrdup(scope->namespace);
    record->kind = scope->kind;
    record->name = xstrdup(scope->name);
    text_set(&record->actor, actor);
    return record;
}

static void arm_timer(Fleet *fleet) {
    Usec first = NEVER;
    for (size_t index = 0; index < pauses_count(fleet->pauses); index++)
        first = MIN(first, pauses_at(fleet->pauses, index)->until);
    /* Pauses go by the wall clock, which can be set. */
    if (fleet->mode->automatic && !fleet->stopping)
        timer_start(&fleet->pause_timer, first == NEVER ? NEVER : MIN(first - clock_wall(), MINUTE));
}

void fleet_pauses_changed(Fleet *fleet) {
    arm_timer(fleet);
    ARRAY_FOREACH(cluster, fleet->clusters, fleet->n_clusters) {
        agenda_note_change(member_of(*cluster)->agenda, CHANGE_PAUSES);
        if ((*cluster)->wrong_cluster)
            agenda_review(member_of(*cluster)->agenda);
        member_review_parts(*cluster);
    }
}

void fleet_expire_pauses(void *userdata) {
    Fleet *fleet = userdata;
    size_t before = pauses_count(fleet->pauses);

    for (size_t index = before; index-- > 0;) {
        const Pause *pause = pauses_at(fleet->pauses, index);
        if (pause->until > clock_wall())
            continue;
        Record *record = record_of_scope(ACTION_RESUME, &pause->scope, "reapd");
        record->message = xstrdup("the pause ran out");
        pauses_remove(fleet->pauses, &pause->scope);
        report(fleet->reporter, record, NULL, NULL);
    }
    if (pauses_count(fleet->pauses) < before)
        fleet_pauses_changed(fleet);
    else
        arm_timer(fleet);
}

Record *record_of_pause(const Pause *pause) {
    Record *record = record_of_scope(ACTION_PAUSE, &pause->scope, pause->actor);
    record->reason = xstrdup(pause->reason);
    record->message = pause_terms(pause);
    if (pause->scope.from > record->time)
        record->detail.planned = true;
    return record;
}

void fleet_pause(Fleet *fleet, const Pause *pause, ReportSaved saved, void *userdata) {
    pauses_set(fleet->pauses, pause);
    report(fleet->reporter, record_of_pause(pause), saved, userdata);
    fleet_pauses_changed(fleet);
}

void fleet_resume(Fleet *fleet, const Pause *pause, const char *actor, ReportSaved saved, void *userdata) {
    Record *record = record_of_scope(ACTION_RESUME, &pause->scope, actor);
    record->message = xasprintf("ends the pause by %s%s%s", or_else(pause->actor, "an operator"),
                                isempty(pause->reason) ? "" : ": ", or_else(pause->reason, ""));
    pauses_remove(fleet->pauses, &pause->scope);
    report(fleet->reporter, record, saved, userdata);
    fleet_pauses_changed(fleet);
}
