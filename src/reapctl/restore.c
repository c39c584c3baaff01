/* reapctl restore */
#include "base/text.h"
#include "call/target.h"
#include "reapctl/object.h"
#include "reapctl/orders.h"
#include "reapctl/output.h"
#include "reapctl/table.h"
#include "reapctl/when.h"

static const Flag only_with_all[] = { FILTER_FLAGS, { "adopted" }, { 0 } };

static int describe_all(const Invocation *invocation, json_object *request) {
    if (invocation->n_words > 0)
        return usage_error(invocation, "give either --all or what to restore, not both");
    if (flag_given(invocation, "replicas"))
        return usage_error(invocation, "--replicas is for one workload, not for --all");

    RecordFilter filter;
    int status = parse_filter(invocation, &filter);
    filter_to_json(&filter, request);
    json_set_bool(request, "all", true);
    json_set_bool(request, "adopted", flag_given(invocation, "adopted"));
    return status;
}

static int describe_one(const Invocation *invocation, json_object *request) {
    if (invocation->n_words == 0)
        return usage_error(invocation, "say what to restore: an object, a record's ID, or --all. To list what is "
                                       "held: reapctl history --held");
    for (const Flag *flag = only_with_all; flag->name; flag++)
        if (flag_given(invocation, flag->name))
            return usage_error(invocation, "--%s goes with --all", flag->name);

    int64_t id = 0;
    Target target = { invocation->cluster, invocation->namespace };
    int status = invocation->n_words == 1 && consists_of(invocation->words[0], DIGITS)
                     ? parse_record_id(invocation, invocation->words[0], &id)
                     : parse_target(invocation, &target);
    json_set_integer(request, "id", id);
    json_set_target(request, &target);
    return status;
}

static int list_and_confirm(const Invocation *invocation, json_object *holds) {
    size_t count = json_length(holds);
    if (count == 0) {
        print_note("Nothing that matches is held.%s",
                   flag_given(invocation, "adopted") ? "" : " For holds known only from annotations, add --adopted");
        return 0;
    }

    CLEANUP(table_done) Table table = { 0 };
    TABLE_ROW(&table, "ID", "SINCE", "CLUSTER", "OBJECT", "ACTION", "REPLICAS", "WHY");
    json_object *hold = NULL;
    JSON_FOREACH(hold, holds) {
        CLEANUP_FREE char *object = object_text(hold);
        TABLE_ROW(&table, member_text(hold, "id"), format_local(json_get_time(hold, "time")).text,
                  member_text(hold, "cluster"), object, member_text(hold, "action"),
                  member_text(hold, "previous_replicas"), member_text(hold, "message"));
    }
    table_print(&table);
    CLEANUP_FREE char *question = count == 1 ? xstrdup("Restore it?") : xasprintf("Restore these %zu?", count);
    return confirm(invocation, question);
}

static int run(const Invocation *invocation) {
    CLEANUP(session_freep) Session *session = session_new(invocation);
    CLEANUP_JSON json_object *request = request_new(invocation, "holds"), *found = NULL;
    bool all = flag_given(invocation, "all");
    int64_t replicas = 0;

    int status = flag_integer(invocation, "replicas", 1, INT32_MAX, &replicas);
    if (status == 0)
        status = all ? describe_all(invocation, request) : describe_one(invocation, request);
    if (status == 0)
        status = session_request(session, request, &found);
    if (status != 0)
        return status;

    json_object *holds = json_get_array(found, "targets");
    const char *unread = json_get_string(found, "unread");
    if (unread)
        print_error(0, "the list may be incomplete: %s", unread);
    if (replicas > 0 && target_from_json(json_object_array_get_idx(holds, 0)).kind == KIND_NODE)
        return usage_error(invocation, "a node has no replicas");
    status = all ? list_and_confirm(invocation, holds) : 0;
    if (status != 0)
        return status;

    CLEANUP_JSON json_object *order = request_new(invocation, "order");
    json_set_string(order, "action", action_name(ACTION_RESTORE));
    json_set_integer(order, "replicas", replicas);
    status = run_orders(invocation, session, order, holds, "restore");
    return status == 0 && unread ? EXIT_FAILURE : status;
}

const Command command_restore = {
    .name = "restore",
    .arguments = "OBJECT|ID|--all",
    .summary = "Undo a scale-down, suspension, node removal or fence",
    .details = "It never overwrites a replica count that someone has set since, nor touches a new object of the same "
               "name. A workload that still fails is scaled down again; to prevent that, pause it.\n" OBJECT_HELP
               "\n--all lists what is held and asks first. It takes the filters of history.",
    .flags =
        (const Flag[]){
            { "replicas", "N", "This many replicas, not as many as it had" },
            ORDER_FLAGS,
            { "all", NULL, "Everything that is held" },
            { "adopted", NULL, "Also holds known only from annotations" },
            FILTER_FLAGS,
            { 0 },
        },
    .max_words = 2,
    .run = run,
};
