#include "agenda/private.h"

#include "base/text.h"
#include "cluster/names.h"
#include "judge/repair_count.h"

#define PAUSE_IN_BURST (250 * MSEC)

static void check_identity(Agenda *agenda) {
    Cluster *cluster = agenda->cluster;
    name_remember(cluster);
    char *mismatch = cluster_mismatch(cluster, cluster->view);
    if (mismatch && !cluster->wrong_cluster && agenda->handler)
        report_alert(cluster->reporter, ALERT_WRONG_CLUSTER, cluster->name, "doing nothing: %s", mismatch);

    agenda->review_asked |= !streq(mismatch, cluster->wrong_cluster);
    agenda->identity_changed = false;
    free(cluster->wrong_cluster);
    cluster->wrong_cluster = mismatch;
}

static void add_open_cases(Agenda *agenda, Mask guards) {
    const Case *item;
    SET_FOREACH(item, &agenda->cases)
        if (guards & BIT(item->guard))
            agenda_add(agenda, item->kind, item->uid);
}

static void begin_review(Agenda *agenda) {
    static const Mask last_first[] = { BIT(KIND_NODE), WORKLOAD_KINDS, BIT(KIND_POD) };
    Cluster *cluster = agenda->cluster;

    if (cluster_stale(cluster, BIT(KIND_NODE) | BIT(KIND_POD), NULL))
        tracker_note_gap(cluster->tracker);
    tracker_sweep(cluster->tracker, cluster_now(cluster), cluster_sees, report_history, cluster);
    review_deleted_nodes(agenda);
    repair_count_sweep(cluster);
    episodes_sweep(cluster->episodes, cluster->view, cluster_sees, cluster);

    lookups_sweep(agenda->judge->lookups);
    agenda->review_began = clock_boot();
    witness_configure(agenda->judge->witness);
    /* What the last review did not reach comes first, or reviews that follow closely would never reach it. */
    while (agenda->n_unreviewed > 0) {
        Unreviewed left = agenda->unreviewed[--agenda->n_unreviewed];
        agenda_add(agenda, left.kind, left.uid);
    }
    free(MOVE(agenda->unreviewed));
    add_open_cases(agenda, ALL_BITS);
    const Object *object;
    ARRAY_FOREACH(kinds, last_first, ELEMENTSOF(last_first))
        KIND_FOREACH(kind, *kinds)
            SET_FOREACH(object, view_all(cluster->view, kind))
                if (kind != KIND_POD || object->deleted)
                    *APPEND(agenda->unreviewed, agenda->n_unreviewed) = (Unreviewed){ object->uid, kind };

    agenda->review_asked = false;
    agenda->reviewing = true;
    if (agenda->repeats && agenda->cluster->client)
        timer_start(&agenda->sync_timer, cluster->config->sync_period);
}

static void tell_when_current(Agenda *agenda) {
    const Cluster *cluster = agenda->cluster;
    Mask kinds = cluster_needs(cluster, feed_kinds(cluster->feed));
    bool current = !cluster_stale(cluster, kinds, NULL);
    size_t pods = view_all(cluster->view, KIND_POD)->count, nodes = view_all(cluster->view, KIND_NODE)->count;

    if (current && !agenda->told_current)
        log_about(LOG_INFO, cluster->name, "the view is current, with %zu pod%s and %zu node%s", pods,
                  plural((int64_t)pods), nodes, plural((int64_t)nodes));
    agenda->told_current = current;
}

static void end_review(Agenda *agenda) {
    Cluster *cluster = agenda->cluster;
    agenda->reviewing = false;
    free(MOVE(agenda->unreviewed));
    agenda->stats.last_full_pass = cluster_wall(cluster);
    log_about(LOG_DEBUG, cluster->name, "judged everything; keeping an eye on %zu objects", agenda->cases.count);
    if (agenda->repeats && agenda->cluster->client)
        tell_when_current(agenda);
    if (agenda->remedies->actions.automatic)
        actions_resume(&agenda->remedies->actions);
    if (cluster->policy_source)
        cluster->policy_source->judged(cluster->policy_source);
}

/* The cluster's identity is updated before any object is judged, and its count of unhealthy nodes before any action. */
static void prepare(Agenda *agenda) {
    if (agenda->identity_changed || agenda->review_asked)
        check_identity(agenda);
    bool can_wait = agenda->repeats && agenda->cluster->client && agenda->remedies->actions.open == 0 &&
                    clock_boot() < agenda->next_count;
    if ((agenda->node_counts_changed && !can_wait) || agenda->review_asked)
        agenda_count_nodes(agenda);
    if (agenda->review_asked)
        begin_review(agenda);
    if (agenda->guards_to_review)
        add_open_cases(agenda, agenda->guards_to_review);
    agenda->guards_to_review = 0;
}

static void handle(Agenda *agenda, Case *item) {
    agenda->stats.queued -= item->queued;
    item->queued = false;

    Usec wake = case_handle(agenda, item);
    PolicySource *source = agenda->cluster->policy_source;
    if (source && kind_is_workload(item->kind))
        source->judged(source);
    /* One pass acts on what is due now, and waits for nothing. */
    if (wake > WAKE_AFTER_CHANGES && !agenda->repeats)
        wake = NEVER;
    if (item->queued)
        return;

    heap_set(&agenda->wakes, &item->wake, wake);
    if (wake == NEVER && !case_is_open(item))
        case_free(set_remove(&agenda->cases, &item->uid));
}

/* What has changed comes before the rest of a review, and that before all deadlines. An object that has a Case was
 * put on the agenda when the review began, or has been since. */
static Deadline *next_case(Agenda *agenda) {
    Deadline *first = heap_first(&agenda->wakes);
    while (agenda->n_unreviewed > 0 && (!first || first->at > WAKE_NOW)) {
        Unreviewed next = agenda->unreviewed[--agenda->n_unreviewed];
        if (!set_get(&agenda->cases, &next.uid))
            first = &agenda_add(agenda, next.kind, next.uid)->wake;
    }
    return first;
}

static Usec next_wake(const Agenda *agenda) {
    const Deadline *first = heap_first(&agenda->wakes);
    if (agenda->guards_to_review || agenda->review_asked || agenda->n_unreviewed > 0)
        return WAKE_NOW;
    return first ? first->at : NEVER;
}

static Usec run(Agenda *agenda, Usec slice) {
    Usec began = clock_boot();
    Usec spent = 0;

    prepare(agenda);
    for (Deadline *first; spent < slice && (first = next_case(agenda));) {
        if (first->at > MAX(cluster_now(agenda->cluster), WAKE_AFTER_CHANGES))
            break;
        handle(agenda, CONTAINER_OF(first, Case, wake));
        agenda->stats.evaluations++;
        spent = clock_boot() - began;
    }
    agenda->stats.evaluation_time += spent;

    const Deadline *first = heap_first(&agenda->wakes);
    if (agenda->reviewing && agenda->n_unreviewed == 0 && (!first || first->at > WAKE_AFTER_CHANGES))
        end_review(agenda);
    return next_wake(agenda);
}

Usec agenda_run(Agenda *agenda) {
    Usec next;
    do
        next = run(agenda, NEVER);
    while (next <= WAKE_AFTER_CHANGES);
    return next;
}

static void on_timer(void *userdata) {
    Agenda *agenda = userdata;
    /* No verdict comes from a view that is still being listed. The feed asks for a review when it is done. */
    if (!cluster_settled(agenda->cluster)) {
        agenda->review_asked = true;
        agenda->woken = false;
        return;
    }

    agenda->woken = true;
    const Actions *actions = &agenda->remedies->actions;
    size_t open_before = actions->open;
    Usec began = clock_boot(), next = run(agenda, LOOP_SLICE);
    agenda->woken = next <= WAKE_AFTER_CHANGES;
    /* The estimate of the server's clock improves with each reply, so a long wait is measured again near its end. */
    Usec delay = next == NEVER ? NEVER : MAX(next - cluster_now(agenda->cluster), 0);
    if (agenda->node_counts_changed)
        delay = MIN(delay, MAX(agenda->next_count - clock_boot(), 0));
    /* A request takes many turns of the loop, and must not wait for a slice of judging in each. While actions stand in
     * line, another would only join them. */
    bool in_line = !TAILQ_EMPTY(&actions->line) || actions->open > open_before + actions->max_turns;
    if (delay == 0 && clock_boot() - began >= LOOP_SLICE && actions->open > 0)
        delay = in_line ? PAUSE_IN_BURST : LOOP_SLICE;
    timer_start(&agenda->timer, delay != NEVER && delay > 2 * SECOND ? delay - SECOND : delay);
}

static void on_usage(void *userdata) {
    Agenda *agenda = userdata;
    const Object *node;
    SET_FOREACH(node, view_all(agenda->cluster->view, KIND_NODE))
        agenda_add(agenda, KIND_NODE, node->uid);
}

static void on_looked_up(void *agenda, Kind kind, Uid uid) {
    agenda_add(agenda, kind, uid);
}

Agenda *agenda_new(Remedies *remedies, Judge *judge, const CaseHandler *handler, bool repeats) {
    Cluster *cluster = remedies->cluster;
    Agenda *agenda = NEW(Agenda);
    *agenda = (Agenda){
        .cluster = cluster,
        .judge = judge,
        .remedies = remedies,
        .handler = handler,
        .repeats = repeats,
        .timer = { .fire = on_timer, .userdata = agenda },
        .sync_timer = { .fire = agenda_review, .userdata = agenda },
        .review_asked = true,
    };
    remedies->ended = case_note_ended;
    remedies->outdated = case_note_outdated;
    remedies->userdata = agenda;
    agenda->judge->witness = witness_new(cluster, repeats, on_usage, agenda);
    agenda->judge->lookups = lookups_new(cluster, on_looked_up, agenda);
    return agenda;
}

void agenda_stop(Agenda *agenda) {
    agenda->stopped = true;
    timer_done(&agenda->timer);
    timer_done(&agenda->sync_timer);
}

void agenda_free(Agenda *agenda) {
    agenda_stop(agenda);
    witness_free(MOVE(agenda->judge->witness));
    lookups_free(MOVE(agenda->judge->lookups));
    heap_done(&agenda->wakes);
    free(agenda->unreviewed);
    set_done(&agenda->cases, case_free);
    free(agenda);
}

const Set *agenda_cases(const Agenda *agenda) {
    return &agenda->cases;
}

AgendaStats agenda_stats(const Agenda *agenda) {
    AgendaStats stats = agenda->stats;
    stats.queued += agenda->n_unreviewed;
    return stats;
}

bool agenda_idle(const Agenda *agenda) {
    return agenda->stopped || (!agenda->reviewing && !witness_awaited(agenda->judge->witness) &&
                               lookups_idle(agenda->judge->lookups) && next_wake(agenda) > WAKE_AFTER_CHANGES);
}
