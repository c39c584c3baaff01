#include "model/vocabulary.h"

#include "base/text.h"

#define ACTION(constant, name, traits, ...) _Static_assert((traits) != 0, name " needs a trait");
#include "model/actions.def"
#undef ACTION

static const ActionInfo actions[ACTION_COUNT] = {
#define ACTION(constant, ...) [constant] = { __VA_ARGS__ },
#include "model/actions.def"
#undef ACTION
};

static const char *const results[RESULT_COUNT] = {
    [RESULT_DONE] = "done",     [RESULT_DRY_RUN] = "dry-run", [RESULT_WITHHELD] = "withheld",
    [RESULT_FAILED] = "failed", [RESULT_UNKNOWN] = "unknown",
};

#define GUARD_NAME(guard, name, allow) [guard] = (name),
static const char *const guards[GUARD_COUNT] = { GUARDS(GUARD_NAME) };

const ActionInfo *action_info(ActionType action) {
    return &actions[action < ACTION_COUNT ? action : ACTION_NONE];
}

Mask actions_that(Mask traits) {
    Mask found = 0;
    for (ActionType action = 0; action < ACTION_COUNT; action++)
        found |= action_does(action, traits) ? BIT(action) : 0;
    return found;
}

const char *action_name(unsigned action) {
    return action_info(action)->name;
}

const char *result_name(unsigned result) {
    return result < RESULT_COUNT ? results[result] : NULL;
}

const char *guard_name(unsigned guard) {
    return guard < GUARD_COUNT ? guards[guard] : NULL;
}

unsigned parse_name(NameOf name_of, const char *name) {
    for (unsigned value = 1; name_of(value); value++)
        if (streq(name_of(value), name))
            return value;
    return 0;
}

char **names_in(NameOf name_of, Mask mask) {
    char **list = NULL;
    for (unsigned value = 1; name_of(value); value++)
        if (mask & BIT(value))
            strv_add(&list, name_of(value));
    return list;
}

bool guard_liftable(Guard guard) {
    return BIT(guard) & (LIFTABLE_FOR_WORKLOADS | LIFTABLE_FOR_PODS | LIFTABLE_FOR_NODES | LIFTABLE_FOR_REPAIRS);
}
