#include "track/sickness.h"

#include "base/text.h"
#include "track/pod.h"

static size_t slot_of(const char *type) {
    size_t hash = 0;
    for (; type && *type; type++)
        hash = hash * 31 + (unsigned char)*type;
    return hash % CONDITION_SLOTS;
}

static const NodeCondition *find_condition(const Node *node, const char *type, size_t length) {
    ARRAY_FOREACH(condition, node->conditions, node->n_conditions)
        if (condition->type && strncmp(condition->type, type, length) == 0 && !condition->type[length])
            return condition;
    return NULL;
}

void node_note_conditions(NodeMemory *memory, const Node *before, const Node *after, Usec now) {
    if (before->boot_id != after->boot_id)
        memory->booted = now;
    ARRAY_FOREACH(condition, after->conditions, after->n_conditions) {
        const NodeCondition *old =
            condition->type ? find_condition(before, condition->type, strlen(condition->type)) : NULL;
        if (!old || old->status != condition->status)
            memory->condition_changed[slot_of(condition->type)] = (Seconds)(now / SECOND);
    }
}

/* A condition outlives a reboot until its detector runs again, which the out-of-service taint can prevent. */
static bool is_left_over(const Node *node, const NodeCondition *condition) {
    return node->ready == READY_TRUE && condition->heartbeat && condition->heartbeat < node->ready_changed;
}

Sickness node_sickness(const Node *node, const NodeMemory *memory, char *const *conditions, Usec now) {
    Sickness sick = { NULL, NEVER }, well = { NULL, 0 };
    STRV_FOREACH(wanted, conditions) {
        size_t length = strcspn(*wanted, "=");
        const NodeCondition *condition = find_condition(node, *wanted, length);
        if (!condition || is_left_over(node, condition))
            continue;

        Usec since = streq(condition->type, "Ready")
                         ? memory->since
                         : MAX(believable_time(condition->changed, &node->object, now),
                               usec_of(memory->condition_changed[slot_of(condition->type)]));
        since = MAX(since, memory->booted);
        if (!streq(condition->status, *wanted + length + 1))
            well.since = MAX(well.since, condition->changed ? since : 0);
        else if (since < sick.since)
            sick = (Sickness){ *wanted, since };
    }
    return sick.condition ? sick : well;
}
