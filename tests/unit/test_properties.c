/* Random histories of a small cluster, put to the real view, tracker, agenda and rules in simulated time.
 * FIRST_SEED and SEEDS in the environment choose other histories. */
#include <setjmp.h>
#include <stdio.h>
#include <unistd.h>

#include "fleet/fleet.h"
#include "model_objects.h"
#include "model_witness.h"
#include "oracle.h"

#include <cmocka.h>

#define DEFAULT_SEEDS 80
#define STEPS 80
#define STEPS_IN_ANOTHER_CLUSTER 2
#define STEPS_PER_LIST 4
#define OFTEN_ENOUGH 5
#define THINGS ELEMENTSOF(((Model *)NULL)->things)
#define SLOTS (THINGS * (1 + ELEMENTSOF(companion_kinds)))

/* One object as reapd was last told of it. */
typedef struct Slot {
    const Thing *thing;
    Kind kind;
    unsigned serial;
    char *text;
    json_object *json; /* NULL if there is no such object */
} Slot;

typedef struct History {
    unsigned seed, step;
    Model model;
    Section sections[SECTIONS];
    Slot slots[SLOTS];
    bool paused[THINGS];
    Store *store;
    Fleet *fleet;
    Cluster *cluster;
    int64_t last_record;
} History;

/* Records over all histories. */
static size_t taken[ACTION_COUNT], withheld[GUARD_COUNT];

#define SHUFFLE(model, array, count)                                                                                   \
    for (int left = (int)(count); left > 1; left--) {                                                                  \
        int other = roll(model, left);                                                                                 \
        __typeof__((array)[0]) last = (array)[left - 1];                                                               \
        (array)[left - 1] = (array)[other];                                                                            \
        (array)[other] = last;                                                                                         \
    }

static Config *roll_config(History *history) {
    CLEANUP_BUFFER Buffer text = { 0 };
    buffer_printf(&text, "[Daemon]\nClusterDirectory=\n[Cluster prod]\nKubeconfig=none\nMaxUnhealthy=%d\n",
                  MAX_UNHEALTHY);
    buffer_add_text(&text, "[Fence *]\nAgent=fence_none\nOptions=plug=%n\n");
    for (int i = 0; i < SECTIONS; i++) {
        roll_section(&history->model, &history->sections[i], i);
        /* With three of a kind, one of them nearly always lets an object through. */
        if (i < 3 || chance(&history->model, 50))
            write_section(&text, &history->sections[i]);
    }

    CLEANUP_FREE char *path = xasprintf("%s/reapd-test-XXXXXX", or_else(getenv("TMPDIR"), "/tmp")), *error = NULL;
    int fd = mkstemp(path);
    assert_int_equal(write(fd, text.data, text.size), text.size);
    close(fd);
    Config *config = NULL;
    int r = config_load(path, &config, &error);
    unlink(path);
    if (r < 0)
        fail_msg("%s", error);
    return config;
}

static void begin(History *history, unsigned seed) {
    *history = (History){ .seed = seed };
    model_init(&history->model, seed);
    assert_int_equal(store_open(NULL, STORE_TEMPORARY, &history->store, NULL), 0);
    const FleetOptions options = { .mode = &mode_replay };
    assert_int_equal(fleet_new(roll_config(history), history->store, options, &history->fleet, NULL), 0);
    assert_int_equal(fleet_add_replay(history->fleet, "prod", &history->cluster), 0);
    history->cluster->replay_time = history->model.now;

    Slot *slot = history->slots;
    ARRAY_FOREACH(thing, history->model.things, THINGS) {
        *slot++ = (Slot){ .thing = thing, .kind = thing->kind };
        ARRAY_FOREACH(kind, companion_kinds, ELEMENTSOF(companion_kinds))
            *slot++ = (Slot){ .thing = thing, .kind = *kind };
    }
}

static void end(History *history) {
    fleet_free(history->fleet);
    store_close(history->store);
    ARRAY_FOREACH(slot, history->slots, SLOTS) {
        free(slot->text);
        json_object_put(slot->json);
    }
}

/* WATCHER, unless NULL, gets the events. */
static void update_slot(Slot *slot, View *watcher) {
    CLEANUP_FREE char *text = object_text(slot->thing, slot->kind);
    if (streq(text, slot->text))
        return;
    if (watcher && slot->json && (!text || slot->serial != slot->thing->serial))
        assert_int_equal(view_remove(watcher, slot->kind, &(RawObject){ .json = slot->json }), 0);

    json_object_put(MOVE(slot->json));
    text_set(&slot->text, text);
    slot->serial = slot->thing->serial;
    if (text)
        assert_int_equal(json_parse(text, strlen(text), &slot->json, NULL), 0);
    if (watcher && text)
        assert_int_equal(view_put(watcher, slot->kind, &(RawObject){ .json = slot->json }), 0);
}

static void update_slots(History *history, View *watcher) {
    SHUFFLE(&history->model, history->slots, SLOTS);
    ARRAY_FOREACH(slot, history->slots, SLOTS)
        update_slot(slot, watcher);
}

static void list_into(History *history, View *view) {
    SHUFFLE(&history->model, history->slots, SLOTS);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        view_mark(view, kind, NULL);
    ARRAY_FOREACH(slot, history->slots, SLOTS)
        if (slot->json)
            assert_int_equal(view_put(view, slot->kind, &(RawObject){ .json = slot->json }), 0);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        view_sweep(view, kind, NULL);
}

static void update_pauses(History *history) {
    for (size_t i = 0; i < THINGS; i++) {
        const Thing *thing = &history->model.things[i];
        if (history->paused[i] == has(thing, PAUSED))
            continue;

        PauseScope scope = { "prod", thing->namespace ? thing->namespace->name : NULL, thing->kind, thing->name };
        if (thing->kind == KIND_NAMESPACE)
            scope = (PauseScope){ .cluster = "prod", .namespace = thing->name };
        history->paused[i] = has(thing, PAUSED);
        if (history->paused[i])
            pauses_set(history->fleet->pauses, &(Pause){ .scope = scope, .until = NEVER });
        else
            pauses_remove(history->fleet->pauses, &scope);
        agenda_note_change(member_of(history->cluster)->agenda, CHANGE_PAUSES);
    }
}

static Section *section_named(History *history, const char *name) {
    ARRAY_FOREACH(section, history->sections, SECTIONS)
        if (streq(section->name, name))
            return section;
    abort();
}

static const Thing *thing_named(const History *history, const char *name) {
    ARRAY_FOREACH(thing, history->model.things, THINGS)
        if (streq(thing->name, name))
            return thing;
    abort();
}

static void assert_permitted(History *history, const char *name, const char *policy, ActionType action) {
    const char *objection =
        oracle_objection(&history->model, section_named(history, policy), thing_named(history, name), action);
    if (objection)
        fail_msg("seed %u, step %u: %s of %s under %s, although %s", history->seed, history->step, action_name(action),
                 name, policy, objection);
}

static int check_record(void *userdata, const Record *record) {
    History *history = userdata;
    if (record->result == RESULT_WITHHELD)
        withheld[record->guard]++;
    else if (!(action_does(record->action, OBSERVES))) {
        assert_permitted(history, record->name, record->policy, record->action);
        if (record->action != ACTION_FENCE)
            oracle_note_action(&history->model, section_named(history, record->policy));
        taken[record->action]++;
    }
    return 1;
}

/* Returns when the agenda has more to do. */
static Usec run_agenda(History *history) {
    Usec next = agenda_run(member_of(history->cluster)->agenda);
    assert_int_equal(store_flush(history->store), 0);
    while (store_each_record(history->store, &(RecordFilter){ .id = history->last_record + 1 }, check_record, history))
        history->last_record++;
    return next;
}

static void move_clock(History *history, Usec time) {
    history->model.now = history->cluster->replay_time = time;
    model_observe(&history->model);
}

static void let_time_pass(History *history, Usec next) {
    Model *model = &history->model;
    Usec until = model->now + (1 + roll(model, chance(model, 30) ? 90 : 600)) * SECOND;
    while (next <= until) {
        assert_true(next > model->now);
        move_clock(history, next);
        next = run_agenda(history);
    }
    move_clock(history, until);
}

/* Every verdict in full, from the facts in FRESH, or else in the cluster's own view. */
static char **verdicts(const History *history, const View *fresh) {
    char **all = NULL;
    ARRAY_FOREACH(thing, history->model.nodes, NODES + WORKLOADS + PODS) {
        const char *namespace = thing->namespace ? thing->namespace->name : NULL;
        const Object *object = view_find(fresh ? fresh : history->cluster->view, thing->kind, namespace, thing->name);
        assert_int_equal(object != NULL, thing->state != ABSENT);
        if (!object)
            continue;

        Verdict verdict = judge_object(&member_of(history->cluster)->judge, object, (JudgeOptions){ .fresh = fresh });
        CLEANUP_FREE char *text =
            xasprintf("%s: %s %s under %s at %" PRId64 ", again at %" PRId64 " (%s; %s)", thing->name,
                      or_else(action_name(verdict.action), ""), outcome_name(verdict.outcome), verdict.policy->name,
                      verdict.due, verdict.recheck, verdict.finding, verdict.obstacle);
        strv_add(&all, text);
    }
    return all;
}

static void assert_same_verdicts(const History *history, char *const *expected, const View *fresh, const char *how) {
    CLEANUP_STRV char **found = verdicts(history, fresh);
    for (size_t i = 0; expected[i]; i++)
        if (!streq(expected[i], found[i]))
            fail_msg("seed %u, step %u: %s\nbut %s: %s", history->seed, history->step, expected[i], how, found[i]);
}

static void check_independence(History *history) {
    CLEANUP_STRV char **expected = verdicts(history, NULL);

    SHUFFLE(&history->model, history->cluster->policies, history->cluster->n_policies);
    assert_same_verdicts(history, expected, NULL, "with the policies in another order");

    CLEANUP(view_freep) View *listed = view_new(NULL, NULL);
    list_into(history, listed);
    assert_same_verdicts(history, expected, listed, "from a first list");

    list_into(history, history->cluster->view);
    assert_same_verdicts(history, expected, NULL, "after a new list");
}

/* The agenda looks only where something has changed. Whatever is due must be permitted, and have been found. */
static void check_what_is_due(History *history) {
    ARRAY_FOREACH(thing, history->model.nodes, NODES + WORKLOADS + PODS) {
        const char *namespace = thing->namespace ? thing->namespace->name : NULL;
        const Object *object = view_find(history->cluster->view, thing->kind, namespace, thing->name);
        Verdict verdict =
            object ? judge_object(&member_of(history->cluster)->judge, object, (JudgeOptions){ 0 }) : (Verdict){ 0 };
        if (verdict.outcome != OUTCOME_DUE)
            continue;

        assert_permitted(history, thing->name, verdict.policy->name, verdict.action);
        const Case *item = set_get(agenda_cases(member_of(history->cluster)->agenda), &object->uid);
        /* In a replay a fence changes nothing, and the node is then left alone. */
        if (!item || (item->last_action != verdict.action && item->last_action != ACTION_FENCE))
            fail_msg("seed %u, step %u: the %s of %s is due, and was overlooked (%s)", history->seed, history->step,
                     action_name(verdict.action), thing->name,
                     item ? or_else(guard_name(item->guard), outcome_name(item->outcome)) : "not on the agenda");
    }
}

static void take_step(History *history) {
    Model *model = &history->model;
    if (history->step == STEPS - STEPS_IN_ANOTHER_CLUSTER)
        model_replace_cluster(model);
    if (history->step > 0)
        model_change(model);

    bool watch_missed_it = chance(model, 10);
    update_slots(history, watch_missed_it ? NULL : history->cluster->view);
    if (watch_missed_it)
        list_into(history, history->cluster->view);
    update_pauses(history);
    witness_hear_model(member_of(history->cluster)->judge.witness, &history->model);

    Usec next = run_agenda(history);
    check_what_is_due(history);
    if (chance(model, 100 / STEPS_PER_LIST)) {
        check_independence(history);
        next = run_agenda(history);
    }
    let_time_pass(history, next);
    check_what_is_due(history);
}

static unsigned from_environment(const char *name, unsigned otherwise) {
    int64_t value = 0;
    return getenv(name) && parse_integer(getenv(name), &value) >= 0 ? (unsigned)value : otherwise;
}

static void only_what_is_permitted_is_done_however_the_facts_came(UNUSED void **state) {
    unsigned first = from_environment("FIRST_SEED", 1), count = from_environment("SEEDS", DEFAULT_SEEDS);
    for (unsigned seed = first; seed < first + count; seed++) {
        History history;
        for (begin(&history, seed); history.step < STEPS; history.step++)
            take_step(&history);
        end(&history);
    }
}

static void the_histories_reached_every_action_and_guard(UNUSED void **state) {
    static const ActionType actions[] = { ACTION_SCALE_DOWN,  ACTION_SUSPEND,           ACTION_FORCE_DELETE,
                                          ACTION_DELETE_NODE, ACTION_REMOVE_FINALIZERS, ACTION_FENCE };
    size_t rarest = SIZE_MAX;

    ARRAY_FOREACH(action, actions, ELEMENTSOF(actions)) {
        print_message("%5zu %s\n", taken[*action], action_name(*action));
        rarest = MIN(rarest, taken[*action]);
    }
    for (Guard guard = GUARD_NONE + 1; guard < GUARD_COUNT; guard++) {
        /* The histories have no [Repair] rule. */
        if (guard == GUARD_LAST_COPY || guard == GUARD_ONE_AT_A_TIME || guard == GUARD_DISRUPTION_BUDGET ||
            guard == GUARD_UNKNOWN_REPAIR)
            continue;
        print_message("%5zu withheld by %s\n", withheld[guard], guard_name(guard));
        rarest = MIN(rarest, withheld[guard]);
    }
    assert_true(rarest >= OFTEN_ENOUGH);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_is_permitted_is_done_however_the_facts_came),
        cmocka_unit_test(the_histories_reached_every_action_and_guard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
