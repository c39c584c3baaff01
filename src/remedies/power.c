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

/* The level after the one in use, or 0. */
static int64_t next_level(const Action *action) {
    const Cluster *cluster = cluster_of(action);
    CLEANUP_FREE const FenceConfig **devices = fence_devices(cluster->settings, cluster->name, action->record->name);
    int64_t now = remedy_of(action)->power.level, next = 0;
    DEVICE_FOREACH(device, devices) {
        int64_t level = (*device)->level;
        if (power_wanted(action) == POWER_ON ? !now || level < now : !next && level > now)
            next = level;
    }
    return next;
}

bool power_is_on(const Action *action, UNUSED const Object *object) {
    return power_known(action) == POWER_ON && !next_level(action);
}

bool power_may_have_switched(const Action *action) {
    const PowerState *power = &remedy_of(action)->power;
    return action->uncertain &&
           (power->switched || power->reading == POWER_UNKNOWN || power->reading == power_wanted(action));
}

static void fail_with_setbacks(Action *action) {
    Record *record = action->record;
    CLEANUP_FREE char *why = strv_join(remedy_of(action)->setbacks, ". ");
    CLEANUP_FREE char *advice =
        record->action == ACTION_POWER_ON
            ? xstrdup("Check the device with reapctl check, or power the machine on by hand")
            : xasprintf("Its stateful pods stay where they are. Check the device with reapctl check, or power the "
                        "machine off by hand and run: reapctl confirm-off %s --cluster %s",
                        record->name, record->cluster);
    text_set(&record->detail.advice, advice);
    action_fail(action, why);
}

/* A reload may take the devices away between any two steps. */
static void run_level(Action *action, bool switches, AgentDone done) {
    const Cluster *cluster = cluster_of(action);
    PowerState *power = &remedy_of(action)->power;
    CLEANUP_FREE const FenceConfig **devices = fence_devices(cluster->settings, cluster->name, action->record->name);
    power->reading = POWER_UNKNOWN;
    power->run = level_start(
        &(LevelRequest){ devices, power->level, action->record->name, power_wanted(action), switches, done, action });
    if (power->run)
        return;
    strv_add(&remedy_of(action)->setbacks, "no [Fence] section names it, so reapd cannot switch its power");
    fail_with_setbacks(action);
}

/* False after an ERROR, which it notes. */
static bool take_reading(Action *action, Power power, const char *error) {
    remedy_of(action)->power.run = NULL;
    remedy_of(action)->power.reading = power;
    remedy_of(action)->power.read_at = clock_boot();
    if (error)
        strv_addf(&remedy_of(action)->setbacks, "%s%scannot read its power: %s", or_else(action->error, ""),
                  action->error ? "; " : "", error);
    return !error;
}

static void on_first_reading(void *userdata, Power power, const char *error) {
    Action *action = userdata;
    if (take_reading(action, power, error)) {
        action_read_in_turn(action);
    } else if (next_level(action)) {
        remedy_of(action)->power.level = next_level(action);
        run_level(action, false, on_first_reading);
    } else
        fail_with_setbacks(action);
}

bool power_await(Action *action) {
    if (power_known(action) != POWER_UNKNOWN)
        return false;
    /* An agent that hangs must not hold up other actions. */
    action_yield_turn(action);
    if (!remedy_of(action)->power.level)
        remedy_of(action)->power.level = next_level(action);
    run_level(action, false, on_first_reading);
    return true;
}

static void succeed(Action *action) {
    const PowerState *power = &remedy_of(action)->power;
    Record *record = action->record;
    CLEANUP_FREE char *setbacks = strv_join(remedy_of(action)->setbacks, ". ");
    if (power_wanted(action) == POWER_ON ? !power->switched : power->was_off)
        text_setf(&record->message, "%s; it was %s already", record->message, power_name(power_wanted(action)));
    if (!isempty(setbacks))
        text_setf(&record->message, "%s. Not every device worked: %s", record->message, setbacks);
    action_finish_step(action);
}

static void switch_level(Action *action);
static void on_next_reading(void *userdata, Power power, const char *error);

/* WORKED: the level in use now has the power that is wanted. */
static void leave_level(Action *action, bool worked) {
    PowerState *power = &remedy_of(action)->power;
    bool on = power_wanted(action) == POWER_ON;
    int64_t next = worked && !on ? 0 : next_level(action);
    if (!next) {
        /* With its BMC dead, a machine starts when its PDU is switched on. */
        (worked || (on && power->switched) ? succeed : fail_with_setbacks)(action);
        return;
    }
    power->level = next;
    power->switched |= !on && power->reading != POWER_ON;
    text_set(&action->error, NULL);
    if (on)
        run_level(action, false, on_next_reading);
    else
        switch_level(action);
}

static void on_next_reading(void *userdata, Power power, const char *error) {
    if (take_reading(userdata, power, error) && power == POWER_OFF)
        switch_level(userdata);
    else
        leave_level(userdata, !error);
}

static void on_verified(void *userdata, Power power, const char *error) {
    Action *action = userdata;
    /* If the agent failed to switch, its reading is not trusted either. */
    bool worked = take_reading(action, power, error) && power == power_wanted(action) && !action->error;
    if (!worked && !error)
        strv_addf(&remedy_of(action)->setbacks, "%s; a separate reading says that the power is %s",
                  or_else(action->error, "its agent reported success"), power_name(power));
    remedy_of(action)->power.switched |= worked;
    leave_level(action, worked);
}

static void on_switched(void *userdata, UNUSED Power power, const char *error) {
    Action *action = userdata;
    remedy_of(action)->power.run = NULL;
    text_set(&action->error, error);
    run_level(action, false, on_verified);
}

static void switch_level(Action *action) {
    action->uncertain = true;
    action->sends++;
    run_level(action, true, on_switched);
}

void power_switch(Action *action) {
    PowerState *power = &remedy_of(action)->power;
    action_yield_turn(action);
    if (!power_device(action) || !action_may_send(action)) {
        action_call_off(action, "it was withdrawn before the agent ran");
    } else if (power_wanted(action) == POWER_ON && power_known(action) == POWER_ON) {
        leave_level(action, true);
    } else {
        power->was_off = power->reading == POWER_OFF && !action->uncertain;
        switch_level(action);
    }
}
