#include "remedies/power.h"

#define READING_LIFETIME (20 * SECOND)

const FenceConfig *power_device(const Action *action) {
    return fence_device(cluster_of(action)->settings, cluster_of(action)->name, action->record->name);
}

char *power_lacks_device(const Action *action) {
    return power_device(action) ? NULL : xstrdup("no [Fence] section names it, so reapd cannot switch its power");
}

Power power_known(const Action *action) {
    return clock_boot() - remedy_of(action)->power.read_at < READING_LIFETIME ? remedy_of(action)->power.reading
                                                                              : POWER_UNKNOWN;
}

static Power power_wanted(const Action *action) {
    return action->record->action == ACTION_POWER_ON ? POWER_ON : POWER_OFF;
}

bool power_may_have_switched(const Action *action) {
    Power reading = remedy_of(action)->power.reading;
    return action->uncertain && (reading == POWER_UNKNOWN || reading == power_wanted(action));
}

static void fail_with_advice(Action *action, const char *why) {
    Record *record = action->record;
    CLEANUP_FREE char *advice =
        record->action == ACTION_POWER_ON
            ? xstrdup("Check the device with reapctl check, or power the machine on by hand")
            : xasprintf("Its stateful pods stay where they are. Check the device with reapctl check, or power the "
                        "machine off by hand and run: reapctl confirm-off %s --cluster %s",
                        record->name, record->cluster);
    text_set(&record->detail.advice, advice);
    action_fail(action, why);
}

/* False if the action has ended. */
static bool take_reading(Action *action, Power power, const char *error) {
    remedy_of(action)->power.agent = NULL;
    remedy_of(action)->power.reading = power;
    remedy_of(action)->power.read_at = clock_boot();
    CLEANUP_FREE char *why =
        error ? xasprintf("%s%scannot read its power: %s", or_else(action->error, ""), action->error ? "; " : "", error)
              : NULL;
    if (why)
        fail_with_advice(action, why);
    return !why;
}

/* A reload may take the device away between any two steps. False if the action has ended. */
static bool start_reading(Action *action, AgentDone done) {
    CLEANUP_FREE char *why = power_lacks_device(action);
    if (why)
        fail_with_advice(action, why);
    else
        remedy_of(action)->power.agent = agent_read(power_device(action), action->record->name, done, action);
    return !why;
}

static void on_first_reading(void *userdata, Power power, const char *error) {
    if (take_reading(userdata, power, error))
        action_read_in_turn(userdata);
}

bool power_await(Action *action) {
    if (power_known(action) != POWER_UNKNOWN)
        return false;
    /* An agent that hangs must not hold up other actions. */
    action_yield_turn(action);
    start_reading(action, on_first_reading);
    return true;
}

static void on_verified(void *userdata, Power power, const char *error) {
    Action *action = userdata;
    if (!take_reading(action, power, error))
        return;
    /* If the agent failed to switch, its reading is not trusted either. */
    if (power == power_wanted(action) && !action->error) {
        if (power == POWER_OFF && remedy_of(action)->power.was_off)
            text_setf(&action->record->message, "%s; it was off already", action->record->message);
        action_succeed(action);
        return;
    }
    CLEANUP_FREE char *why = xasprintf("%s; a separate reading says that the power is %s",
                                       or_else(action->error, "its agent reported success"), power_name(power));
    fail_with_advice(action, why);
}

static void on_switched(void *userdata, UNUSED Power power, const char *error) {
    Action *action = userdata;
    remedy_of(action)->power.agent = NULL;
    text_set(&action->error, error);
    start_reading(action, on_verified);
}

void power_switch(Action *action) {
    Record *record = action->record;
    Power wanted = power_wanted(action);
    action_yield_turn(action);
    if (!power_device(action) || !action_may_send(action)) {
        action_call_off(action, "it was withdrawn before the agent ran");
    } else if (wanted == POWER_ON && power_known(action) == POWER_ON) {
        text_setf(&record->message, "%s; it was on already", record->message);
        action_succeed(action);
    } else {
        remedy_of(action)->power =
            (PowerState){ .was_off = remedy_of(action)->power.reading == POWER_OFF && !action->uncertain };
        action->uncertain = true;
        action->sends++;
        remedy_of(action)->power.agent = agent_switch(power_device(action), record->name, wanted, on_switched, action);
    }
}
