/* Merges this host's pauses with those that a cluster keeps. The lists name no cluster, since hosts may call it
 * differently, and what one cluster says never pauses or resumes another. */
#include "standby/private.h"

/* The cluster keeps times on its own clock, so that a host whose clock is wrong loses no pause. Whole minutes keep
 * the estimate from rewriting them. */
static Usec clock_offset(const Cluster *cluster) {
    Usec skew = cluster_clock_skew(cluster);
    return (skew + (skew < 0 ? -MINUTE : MINUTE) / 2) / MINUTE * MINUTE;
}

static Pause shifted(Pause pause, Usec offset) {
    pause.scope.from += pause.scope.from ? offset : 0;
    pause.since += pause.since ? offset : 0;
    pause.until += pause.until == NEVER ? 0 : offset;
    return pause;
}

/* An index is a JSON object of the pauses in force, by scope. */
static void index_add(json_object *index, Pause pause, Usec now) {
    CLEANUP_FREE char *key =
        xasprintf("%s/%s/%s/%d/%s", or_else(pause.scope.namespace, ""), or_else(kind_info(pause.scope.kind)->label, ""),
                  or_else(pause.scope.name, ""), pause.scope.of_all, format_time(pause.scope.from).text);
    json_object *other = json_get_object(index, key);
    if (pause.until > (other ? pause_from_json(other).until : now))
        json_object_object_del(json_set(index, key, pause_to_json(&pause)), "cluster");
}

static json_object *index_of_list(json_object *list, Usec now) {
    json_object *index = json_new_object();
    json_object *item;
    JSON_FOREACH(item, list)
        index_add(index, pause_from_json(item), now);
    return index;
}

static json_object *index_of_host(const Cluster *cluster, Usec now) {
    json_object *index = json_new_object();
    for (size_t i = 0; i < pauses_count(cluster->pauses); i++) {
        Pause pause = *pauses_at(cluster->pauses, i);
        pause.scope.of_all |= !pause.scope.cluster;
        if (!pause.scope.cluster || streq(pause.scope.cluster, cluster->name))
            index_add(index, shifted(pause, -clock_offset(cluster)), now);
    }
    return index;
}

/* Turns a pause of every cluster into one for each, so that one of them can be resumed alone. */
static void split(const Fleet *fleet, PauseScope scope) {
    scope.cluster = NULL;
    scope.of_all = false;
    const Pause *found = pauses_get(fleet->pauses, &scope);
    if (!found)
        return;

    Pause each = *found;
    each.scope.of_all = true;
    ARRAY_FOREACH(cluster, fleet->clusters, fleet->n_clusters) {
        each.scope.cluster = (*cluster)->name;
        const Pause *own = pauses_get(fleet->pauses, &each.scope);
        if (!own || own->until < each.until)
            pauses_set(fleet->pauses, &each);
    }
    pauses_remove(fleet->pauses, &scope);
}

static void adopt(Cluster *cluster, json_object *json, bool in_force) {
    Pause pause = shifted(pause_from_json(json), clock_offset(cluster));
    pause.scope.cluster = cluster->name;
    if (pause.scope.of_all)
        split(member_of(cluster)->fleet, pause.scope);
    if (in_force)
        pauses_set(cluster->pauses, &pause);
    else
        pauses_remove(cluster->pauses, &pause.scope);
    fleet_pauses_changed(member_of(cluster)->fleet);

    Record *record = in_force ? record_of_pause(&pause) : record_of_scope(ACTION_RESUME, &pause.scope, NULL);
    text_setf(&record->message, "on another host%s%s", in_force ? ", " : "", or_else(record->message, ""));
    record->detail.elsewhere = true;
    report(cluster->reporter, record, NULL, NULL);
}

static void adopt_pauses(Cluster *cluster, json_object *agreed, json_object *ours, json_object *theirs) {
    json_object_object_foreach(theirs, key, pause) {
        json_object *before = json_get_object(agreed, key);
        json_object *own = json_get_object(ours, key);
        if (json_object_equal(pause, before) || json_object_equal(pause, own))
            continue;
        if (!own || json_object_equal(own, before) || pause_from_json(pause).until >= pause_from_json(own).until)
            adopt(cluster, pause, true);
    }
}

static void adopt_resumptions(Cluster *cluster, json_object *agreed, json_object *ours, json_object *theirs) {
    json_object_object_foreach(agreed, key, pause) {
        if (!json_get_object(theirs, key) && json_object_equal(pause, json_get_object(ours, key)))
            adopt(cluster, pause, false);
    }
}

static json_object *list_of_index(json_object *index) {
    json_object *list = json_new_array();
    for (struct lh_entry *entry = lh_table_head(json_object_get_object(index)); entry; entry = lh_entry_next(entry))
        json_append(list, json_object_get(lh_entry_v(entry)));
    return list;
}

json_object *shared_pauses_merge(Cluster *cluster, json_object *agreed, json_object *theirs) {
    Usec now = cluster_wall(cluster) - clock_offset(cluster);
    CLEANUP_JSON json_object *agreed_index = index_of_list(agreed, now);
    CLEANUP_JSON json_object *their_index = index_of_list(theirs, now);
    CLEANUP_JSON json_object *our_index = index_of_host(cluster, now);
    adopt_pauses(cluster, agreed_index, our_index, their_index);
    adopt_resumptions(cluster, agreed_index, our_index, their_index);

    CLEANUP_JSON json_object *merged = index_of_host(cluster, now);
    return json_object_equal(merged, their_index) ? NULL : list_of_index(merged);
}
