/* reapctl restore */
#include <inttypes.h>

#include "reapctl/orders.h"

static const Flag only_with_all[] = { FILTER_FLAGS, { "adopted" }, { 0 } };

static void describe_all(const Invocation *invocation, json_object *request) {
    if (invocation->n_words > 0)
        usage_error(invocation, "give either --all or what to restore, not both");
    if (flag_given(invocation, "replicas"))
        usage_error(invocation, "--replicas is for one workload, not for --all");

    RecordFilter filter = parse_filter(invocation);
    filter_to_json(&filter, request);
    json_set_bool(request, "all", true);
    json_set_bool(request, "adopted", flag_given(invocation, "adopted"));
}

static bool names_ids(const Invocation *invocation) {
    return invocation->n_words > 0 && consists_of(invocation->words[0], DIGITS);
}

static void describe_one(const Invocation *invocation, json_object *request) {
    if (invocation->n_words == 0)
        usage_error(invocation, "say what to restore: an object, a record's ID, or --all. To list what is "
                                "held: reapctl history --held");
    for (const Flag *flag = only_with_all; flag->name; flag++)
        if (flag_given(invocation, flag->name))
            usage_error(invocation, "--%s goes with --all", flag->name);

    Target target =
        names_ids(invocation) ? (Target){ invocation->cluster, invocation->namespace } : parse_target(invocation);
    json_set_target(request, &target);
}

/* All are looked up before the first is restored, so that a mistyped one changes nothing. */
static json_object *find_by_ids(const Invocation *invocation, json_object *request) {
    CLEANUP_STRV char **ids = NULL;
    STRV_FOREACH(word, invocation->words)
        strv_add_new(&ids, textf("%" PRId64, parse_record_id(invocation, *word)));
    if (strv_length(ids) > 1 && flag_given(invocation, "replicas"))
        usage_error(invocation, "--replicas is for one workload");

    json_object *found = until_exit(json_new_object()), *holds = json_set(found, "targets", json_new_array());
    STRV_FOREACH(id, ids) {
        json_set_integer(request, "id", parse_record_id(invocation, *id));
        json_object *one = json_get_array(send_request(invocation, request), "targets");
        json_append(holds, json_object_get(json_object_array_get_idx(one, 0)));
    }
    return found;
}

static void list_and_confirm(const Invocation *invocation, json_object *holds) {
    size_t count = json_length(holds);
    if (count == 0) {
        print_note("Nothing that matches is held.%s",
                   flag_given(invocation, "adopted") ? "" : " For holds known only from annotations, add --adopted");
        return;
    }

    Table table = { 0 };
    TABLE_ROW(&table, "ID", "SINCE", "CLUSTER", "OBJECT", "ACTION", "REPLICAS", "WHY");
    json_object *hold = NULL;
    JSON_FOREACH(hold, holds)
        TABLE_ROW(&table, member_text(hold, "id"), format_local(json_get_time(hold, "time")).text,
                  member_text(hold, "cluster"), object_text(hold), member_text(hold, "action"),
                  member_text(hold, "previous_replicas"), member_text(hold, "message"));
    table_print(&table);
    confirm(invocation, count == 1 ? "Restore it?" : textf("Restore these %zu?", count));
}

static int run(const Invocation *invocation) {
    json_object *request = request_new(invocation, "holds");
    bool all = flag_given(invocation, "all");
    int32_t replicas = flag_integer(invocation, "replicas", 1);
    (all ? describe_all : describe_one)(invocation, request);

    (void)flag_reason(invocation);
    json_object *found = (names_ids(invocation) ? find_by_ids : send_request)(invocation, request);
    json_object *holds = json_get_array(found, "targets");
    const char *unread = json_get_string(found, "unread");
    if (unread)
        print_error(0, "the list may be incomplete: %s", unread);
    if (replicas > 0 && target_from_json(json_object_array_get_idx(holds, 0)).kind == KIND_NODE)
        usage_error(invocation, "a node has no replicas");
    if (all)
        list_and_confirm(invocation, holds);

    int status = run_orders(invocation, ACTION_RESTORE, holds, replicas);
    return status == 0 && unread ? EXIT_FAILURE : status;
}

const Command command_restore = {
    .name = "restore",
    .arguments = "OBJECT|ID...|--all",
    .summary = "Undo a scale-down, suspension, node removal or fence",
    .details = "It never overwrites a replica count that someone has set since, nor touches a new object of the same "
               "name. A workload that still fails is scaled down again; to prevent that, pause it.\n" OBJECT_HELP
               "\n--all lists what is held and asks first. It takes the filters of history.",
    .flags =
        FLAGS({ "replicas", "N", "This many replicas, not as many as it had" },
              { "reason", "TEXT", "Why, for the history" }, ORDER_FLAGS, { "all", NULL, "Everything that is held" },
              { "adopted", NULL, "Also holds known only from annotations" }, FILTER_FLAGS),
    .max_words = SIZE_MAX,
    .run = run,
};
