/* Starting a machine under repair anew: by RebootCommand, or by powering it on. Only a new boot ID proves either. */
#include "power/scrub.h"
#include "remedies/power.h"
#include "rules/repair.h"

#include "judge/facts.h"

#define COMMAND_TIMEOUT MINUTE
/* ssh ends with this when its connection breaks, as it does if the machine goes down first. */
#define CONNECTION_LOST 255

static char *plan_mark(Action *action, const View *fresh, const Object *object) {
    Verdict verdict;
    char *why_not = repair_confirm(action, fresh, object, &verdict);
    if (why_not)
        return why_not;
    Repair repair = repair_at(action, as_node(object), &verdict, REPAIR_REBOOTING);
    repair.since = cluster_now(cluster_of(action));
    repair.boot_id = as_node(object)->boot_id;
    write_repair(action, as_node(object), &repair);
    return NULL;
}

static char *plan_command(Action *action, const View *fresh, const Object *object) {
    Verdict verdict;
    char *why_not = action_confirm(action, fresh, object, &verdict);
    if (why_not || !streq(verdict.step, STEP_MARK_REBOOT))
        return why_not ? why_not : xstrdup("another step is due now");
    note_intent(action, object);
    return NULL;
}

static void on_command_done(void *userdata, const ChildResult *result) {
    Action *action = userdata;
    remedy_of(action)->command = NULL;
    action->record->detail.command_ran = true;
    if (result->status == 0) {
        text_setf(&action->record->message, "%s, and RebootCommand has run", action->record->message);
        action_succeed(action);
        return;
    }
    CLEANUP_FREE char *all = xasprintf("%s\n%s", or_else(result->output, ""), or_else(result->diagnostics, ""));
    CLEANUP_FREE char *said = scrub_output(all, NULL);
    CLEANUP_FREE char *end =
        result->error ? xasprintf("did not finish (%s)", result->error) : xasprintf("exited with %d", result->status);
    CLEANUP_FREE char *why = xasprintf("RebootCommand %s%s%s", end, *said ? ": " : "", said);
    action->uncertain = result->status == CONNECTION_LOST || (result->error && result->started);
    text_set(&action->record->detail.advice, power_device(action) ? "Unless it reboots, reapd cycles its power"
                                                                  : "Unless it reboots, reapd quarantines it");
    action_fail(action, why);
}

static void run_command(Action *action) {
    const Node *node = as_node(action_object(action));
    char *const *words = node ? repair_policy(cluster_of(action), node)->repair.reboot_command : NULL;
    action_yield_turn(action);
    /* A valid name cannot pass for an option, or mean anything to the shell behind ssh. */
    if (!words || !valid_dns_subdomain(action->record->name) || !action_may_send(action)) {
        action_call_off(action, "it was withdrawn before RebootCommand ran");
        return;
    }
    CLEANUP_STRV char **argv = NULL;
    STRV_FOREACH(word, words) {
        CLEANUP_FREE char *argument = fence_expand(*word, action->record->name);
        strv_add(&argv, argument);
    }
    action->uncertain = true;
    remedy_of(action)->command = child_start(
        &(ChildRequest){ .argv = argv, .timeout = COMMAND_TIMEOUT, .done = on_command_done, .userdata = action });
}

static bool has_rebooted(const Action *action, const Object *object) {
    return action_concerns(action, object) && as_node(object)->boot_id != as_node(object)->repair.boot_id;
}

static bool is_uncertain(const Action *action) {
    return action->uncertain;
}

const Step step_mark_reboot = {
    STEP_MARK_REBOOT,  BIT(ACTION_REBOOT),          .read = read_for_repair,
    .plan = plan_mark, .landed = intent_is_on_node, .then = &step_reboot_command,
};

const Step step_reboot_command = {
    STEP_REBOOT_COMMAND, BIT(ACTION_REBOOT),     .read = read_for_repair,         .plan = plan_command,
    .send = run_command, .landed = has_rebooted, .may_have_landed = is_uncertain,
};

static bool read_power_if_due(Action *action, const View *fresh, const Object *object) {
    CLEANUP_FREE char *why_not = action->uncertain ? NULL : action_confirm(action, fresh, object, NULL);
    return !why_not && power_await(action);
}

static char *plan_power_on(Action *action, const View *fresh, const Object *object) {
    char *why_not = action_confirm(action, fresh, object, NULL);
    if (!why_not)
        note_intent(action, object);
    return why_not;
}

/* The Node says so only once the power is on. A host that takes over before that powers it on again. */
static char *plan_booting(Action *action, const View *fresh, const Object *object) {
    CLEANUP_FREE char *message = xstrdup(action->record->message);
    Verdict verdict;
    char *why_not = action_confirm(action, fresh, object, &verdict);
    text_set(&action->record->message, message);
    if (why_not)
        return why_not;
    Repair repair = repair_at(action, as_node(object), &verdict, REPAIR_BOOTING);
    repair.powered_on = true;
    /* A fence that was given up may never have cut the power. */
    if (as_node(object)->repair.step == REPAIR_FENCING && !repair.drains)
        repair.boot_id = NULL;
    write_repair(action, as_node(object), &repair);
    return NULL;
}

const Step step_power_on_repaired = {
    STEP_POWER_ON_REPAIRED,     BIT(ACTION_POWER_ON),
    .read = read_for_repair,    .intercept = read_power_if_due,
    .plan = plan_power_on,      .send = power_switch,
    .landed = power_is_on,      .may_have_landed = power_may_have_switched,
    .then = &step_mark_booting,
};

const Step step_mark_booting = {
    "mark-booting",       BIT(ACTION_POWER_ON),        .read = read_for_repair,
    .plan = plan_booting, .landed = intent_is_on_node, .only_notes = true,
};
