/* What is done with a verdict that is due or withheld. */
#include "agenda/private.h"
#include "base/text.h"
#include "judge/evidence.h"
#include "judge/limits.h"

/* Another tool may put the annotations back each time, and reapd must not race it. */
#define LONGEST_WAIT (30 * MINUTE)
/* While the view shows the version that was patched, that patch may still be on its way. */
#define PATCH_WAIT (15 * SECOND)

static void record_once(const Agenda *agenda, const Object *object, const Verdict *verdict) {
    Result result = verdict->outcome == OUTCOME_WITHHELD ? RESULT_WITHHELD : RESULT_DRY_RUN;
    const Episode *episode = episodes_get(agenda->cluster->episodes, object->uid);
    /* The denial has its record, and another would ask again. */
    if (verdict->guard == GUARD_APPROVAL && episode && episode->denied_by)
        return;
    if (!episodes_first(agenda->cluster->episodes, object, verdict->action, verdict->guard))
        return;
    Record *record = record_of_verdict(agenda->cluster, object, verdict, result);
    record->detail.in_incident =
        agenda->repeats && (BIT(verdict->guard) & (BIT(GUARD_SHARED_FAILURE) | BIT(GUARD_MASS_FAILURE)));
    cluster_report(agenda->cluster, record);
}

static void act(Agenda *agenda, UNUSED Case *item, const Object *object, const Verdict *verdict) {
    if (verdict->dry_run || (verdict->outcome == OUTCOME_WITHHELD && cluster_leads(agenda->cluster)))
        record_once(agenda, object, verdict);
    else if (isempty(verdict->obstacle))
        remedy_verdict(agenda->remedies, object, verdict);
}

static Usec annotate(Agenda *agenda, Case *item, const Workload *workload) {
    Usec now = cluster_now(agenda->cluster);
    if (now >= item->annotated_at + 2 * LONGEST_WAIT)
        item->annotations = 0;
    if ((!agenda->repeats && item->annotations) || !annotations_are_wrong(agenda->cluster, workload))
        return item->annotations ? item->annotated_at + 2 * LONGEST_WAIT : NEVER;
    if (annotations_are_paused(agenda->cluster, &workload->object))
        return now + LONGEST_WAIT;

    Usec wait = item->annotations ? MIN(SECOND << MIN(item->annotations - 1, 16), LONGEST_WAIT) : 0;
    if (streq(item->annotated, object_version(&workload->object)))
        wait = MAX(wait, PATCH_WAIT);
    if (now < item->annotated_at + wait)
        return item->annotated_at + wait;
    item->annotations++;
    item->annotated_at = now;
    atom_set(&item->annotated, object_version(&workload->object));
    annotations_correct(agenda->remedies, workload);
    return now + SECOND;
}

void agenda_simulate(Agenda *agenda, const Object *object, const Verdict *verdict) {
    if (verdict->outcome == OUTCOME_DUE)
        free(limit_spend(agenda->cluster, object, verdict).key);
    record_once(agenda, object, verdict);
}

/* The recording goes on as if nothing had been done, so the action is taken once and then left alone. */
static void simulate(Agenda *agenda, Case *item, const Object *object, const Verdict *verdict) {
    agenda_simulate(agenda, object, verdict);
    if (verdict->outcome == OUTCOME_DUE) {
        item->last_action = verdict->action;
        item->retry_at = NEVER;
    }
}

const CaseHandler handler_act = { act, annotate, warn_team }, handler_simulate = { simulate };
