/* reapctl repair */
#include <stdio.h>
#include <unistd.h>

#include "reapctl/node_orders.h"

#define POLL (500 * MSEC)
/* The daemon's view may not show the order yet, or its database the last step. */
#define QUIET_POLLS 20

/* A refusal ends the command. */
static json_object *order(const Invocation *invocation, json_object *request) {
    json_object *outcomes = json_get_array(send_request(invocation, request), "outcomes");
    if (!print_order_outcome(invocation, json_object_array_get_idx(outcomes, 0), "repair"))
        quit(conclude_orders(invocation, outcomes, 1, 1));
    return outcomes;
}

static void add_new_records(json_object *outcomes, json_object *records, json_object *seen) {
    for (size_t index = json_length(records); index-- > 0;) {
        json_object *record = json_object_array_get_idx(records, index);
        if (json_get_bool(seen, member_text(record, "id")))
            continue;
        json_set_bool(seen, member_text(record, "id"), true);
        print_text(0, "%s  %s", format_local(json_get_time(record, "time")).text, member_text(record, "sentence"));

        Target target = target_from_json(record);
        json_object *outcome = json_append(outcomes, target_to_json(&target));
        json_set_string(outcome, "action", json_get_string(record, "action"));
        json_set_string(outcome, "result", json_get_string(record, "result"));
        json_set_string(outcome, "message", json_get_string(record, "sentence"));
        json_set_integer(outcome, "record", json_get_integer(record, "id", 0));
        json_set_string(outcome, "advice", NULL);
    }
}

/* By the newest of reapd's actions. An operator's restore is no success. */
static bool is_back(json_object *records) {
    json_object *record = NULL;
    JSON_FOREACH(record, records) {
        ActionType action = parse_name(action_name, json_get_string(record, "action"));
        if (!action_does(action, OBSERVES))
            return action_does(action, BRINGS_BACK) && action != ACTION_POWER_ON &&
                   streq(json_get_string(record, "result"), "done") &&
                   streq(json_get_string(record, "actor"), "reapd") &&
                   streq(json_get_string(record, "reason"), "ordered");
    }
    return false;
}

/* True once the node is back in service. */
static bool follow(const Invocation *invocation, json_object *outcomes) {
    json_object *first = json_object_array_get_idx(outcomes, 0), *request = request_new(invocation, "progress");
    Target target = target_from_json(first);
    json_set_target(request, &target);
    json_set_integer(request, "record", json_get_integer(first, "record", 0));
    CLEANUP_JSON json_object *seen = json_new_object();
    const char *shown = NULL;

    for (int quiet = 0; quiet < QUIET_POLLS; usleep(POLL)) {
        json_object *answer = send_request(invocation, request), *repair = json_get_object(answer, "repair");
        add_new_records(outcomes, json_get_array(answer, "records"), seen);
        bool settled = json_get_bool(answer, "settled");
        quiet = repair || !settled ? 0 : quiet + 1;
        if (quiet && is_back(json_get_array(answer, "records")))
            return true;

        const char *state = repair ? textf("%s %s", member_text(repair, "step"), member_text(repair, "next")) : shown;
        if (settled && !streq(state, shown) && json_get_time(repair, "due") > clock_wall() + SECOND)
            print_text(2, "%s", repair_state(repair));
        shown = settled ? state : shown;
        if (repair && settled && !json_get_string(repair, "next")) {
            print_error(0, "%s: node %s is not repaired: %s", target.cluster, target.name, repair_state(repair));
            return false;
        }
        (void)fflush(stdout);
    }
    print_error(0, "%s: the repair of node %s was ended before it was done", target.cluster, target.name);
    return false;
}

static int run(const Invocation *invocation) {
    json_object *nodes = NULL, *request = preview_nodes(invocation, &nodes);
    if (!flag_given(invocation, "yes")) {
        json_set_bool(request, "dry_run", true);
        json_object *outcomes = order(invocation, request);
        if (flag_given(invocation, "dry-run"))
            return conclude_orders(invocation, outcomes, 0, 1);
        confirm(invocation, "Repair it?");
        json_set_bool(request, "dry_run", false);
    }
    json_object *outcomes = order(invocation, request);
    if (flag_given(invocation, "dry-run"))
        return conclude_orders(invocation, outcomes, 0, 1);
    print_note("reapd goes on with the repair even if this command is interrupted.");
    return conclude_orders(invocation, outcomes, !follow(invocation, outcomes), 1);
}

const Command command_repair = {
    .name = "repair",
    .arguments = "NODE",
    .summary = "Drain and reboot a node, or cycle the power of a silent one",
    .details =
        "Shows what runs on the node, and asks. reapd then takes the steps of [Repair] without its waits before "
        "the first, even if that rule is a dry run. The command prints each step until the node is back in service.\n"
        "To undo a repair at any step: reapctl restore node/NAME",
    .flags = FLAGS(ORDER_FLAGS, { "allow", "GUARDS", "Lift cordoned, control-plane-fence, last-copy or same-machine" }),
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
