/* reapctl release */
#include "reapctl/orders.h"

static int run(const Invocation *invocation) {
    json_object *request = request_new(invocation, "holds");
    bool by_id = invocation->n_words == 1 && consists_of(invocation->words[0], DIGITS);
    Target target = by_id ? (Target){ invocation->cluster, invocation->namespace } : parse_target(invocation);
    json_set_integer(request, "id", by_id ? parse_record_id(invocation, invocation->words[0]) : 0);
    json_set_target(request, &target);

    json_object *holds =
        by_id || kind_is_workload(target.kind) ? json_get_array(send_request(invocation, request), "targets") : NULL;
    if (!holds || !kind_is_workload(target_from_json(json_object_array_get_idx(holds, 0)).kind))
        usage_error(invocation, "only a Deployment, StatefulSet or CronJob can be released");
    return run_orders(invocation, ACTION_RELEASE, holds, 0);
}

const Command command_release = {
    .name = "release",
    .arguments = "OBJECT|ID",
    .summary = "End a hold, and leave the workload stopped",
    .details = "reapd then neither retries nor lists it. A retry that is under way is stopped. To start the workload "
               "later, use kubectl.\n" OBJECT_HELP,
    .flags = FLAGS({ "dry-run", NULL, "Check everything, and change nothing" }),
    .min_words = 1,
    .max_words = 2,
    .run = run,
};
