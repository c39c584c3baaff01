#include "reapctl/object.h"

#include "config/spelling.h"
#include "control/handlers.h"

static const char *parse_namespace(const Invocation *invocation, const char *name) {
    if (!valid_dns_label(name))
        usage_error(invocation, "\"%s\" cannot be the name of a namespace", name);
    if (invocation->namespace && !streq(invocation->namespace, name))
        usage_error(invocation, "the namespace is given twice, as %s and %s", name, invocation->namespace);
    return name;
}

Target parse_target(const Invocation *invocation) {
    if (invocation->n_words == 0)
        return (Target){ invocation->cluster, invocation->namespace };

    CLEANUP_FREE char *spelling = strv_join(invocation->words, "/");
    char **parts = until_exit(strv_split(spelling, "/"));
    CLEANUP_FREE char *tidy = strv_join(parts, "/");
    size_t count = strv_length(parts);
    if (invocation->n_words > 1 && count > 2)
        usage_error(invocation, "%s takes one object", invocation->command->name);
    if (count == 1 && kind_parse(parts[0]) == KIND_NONE)
        usage_error(invocation, "\"%s\" lacks a kind; write deploy/%s, node/%s or the like", spelling, parts[0],
                    parts[0]);
    if (count < 2 || count > 3 || !streq(tidy, spelling))
        usage_error(invocation, "\"%s\" is not an object; write its kind and name, as in deploy/web", spelling);

    Kind kind = kind_parse(parts[count - 2]);
    const char *name = parts[count - 1];
    if (kind == KIND_NAMESPACE && count == 2)
        return (Target){ invocation->cluster, parse_namespace(invocation, name) };
    if (!(BIT(kind) & JUDGED_KINDS)) {
        CLEANUP_STRV char **names = strv_split("deployment statefulset cronjob pod node namespace", " ");
        CLEANUP_FREE char *advice = spelling_advice(parts[count - 2], names);
        usage_error(invocation, "\"%s\" is no kind of object that reapd looks after; %s", parts[count - 2], advice);
    }
    if (!valid_dns_subdomain(name))
        usage_error(invocation, "\"%s\" cannot be the name of a %s", name, kind_info(kind)->name);

    Target target = { .cluster = invocation->cluster, .kind = kind, .name = name };
    if (kind != KIND_NODE)
        target.namespace = count == 3 ? parse_namespace(invocation, parts[0]) : invocation->namespace;
    return target;
}

json_object *request_about(const Invocation *invocation, const char *command) {
    Target target = parse_target(invocation);
    json_object *request = request_new(invocation, command);
    json_set_target(request, &target);
    return request;
}

const char *object_text(json_object *about) {
    Target target = target_from_json(about);
    return until_exit(target_text(&target));
}

const char *action_text(json_object *about) {
    const char *action = member_text(about, "action");
    Usec due = json_get_time(about, "due");
    return due > clock_wall() ? textf("%s %s", action, format_relative(due).text) : action;
}

/* NAMES, which this takes over, are those of an enum's values from 1 on. */
static Mask parse_mask(const Invocation *invocation, const char *flag, char **names) {
    const char *text = flag_value(invocation, flag);
    CLEANUP_STRV char **words = text ? strv_split(text, ", ") : NULL;
    if (text && !words)
        usage_error(invocation, "--%s names nothing", flag);

    Mask mask = 0;
    STRV_FOREACH(word, words) {
        size_t index = 0;
        while (names[index] && !same_word(names[index], *word))
            index++;
        if (!names[index])
            usage_error(invocation, "there is no %s \"%s\"; %s", flag, *word,
                        (char *)until_exit(spelling_advice(*word, names)));
        mask |= BIT(index + 1);
    }
    strv_free(names);
    return mask;
}

static Usec parse_time_flag(const Invocation *invocation, const char *flag) {
    const char *text = flag_value(invocation, flag);
    Usec time = 0;
    if (text && when_parse(text, clock_wall(), &time) < 0)
        usage_error(invocation, "--%s takes a time such as 2h, 03:00, yesterday or 2026-12-24T03:00, not \"%s\"", flag,
                    text);
    return time;
}

RecordFilter parse_filter(const Invocation *invocation) {
    Target target = parse_target(invocation);
    return (RecordFilter){
        .cluster = target.cluster,
        .namespace = target.namespace,
        .kind = target.kind,
        .name = target.name,
        .policy = flag_value(invocation, "policy"),
        .actor = flag_value(invocation, "actor"),
        .held = flag_given(invocation, "held"),
        .actions = parse_mask(invocation, "action", names_in(action_name, ALL_BITS)),
        .results = parse_mask(invocation, "result", names_in(result_name, ALL_BITS)),
        .since = parse_time_flag(invocation, "since"),
        .until = parse_time_flag(invocation, "until"),
        .limit = flag_integer(invocation, "limit", 0),
    };
}

int64_t parse_record_id(const Invocation *invocation, const char *word) {
    int64_t id = 0;
    if (parse_integer(word, &id) < 0 || id <= 0)
        usage_error(invocation, "\"%s\" is not the ID of a record. To list them: reapctl history", word);
    return id;
}

static void print_actions(json_object *actions, const char *heading) {
    Table table = { heading, .indent = 2 };
    json_object *item = NULL;
    JSON_FOREACH(item, actions)
        TABLE_ROW(&table, member_text(item, "cluster"), object_text(item), action_text(item),
                  member_text(item, "message"));
    table_print(&table);
}

void print_preview(json_object *answer) {
    json_object *at_once = json_get_array(answer, "at_once");
    if (json_length(at_once) == 0 && json_length(json_get_array(answer, "unread")) == 0)
        print_heading("Nothing would be done at once.");
    print_actions(at_once, "This would be done at once, as fast as MaxActions and MaxFences allow:");
    print_actions(json_get_array(answer, "later"), "This would be done later, unless it recovers:");
}
