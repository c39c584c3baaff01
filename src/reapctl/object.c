#include "reapctl/object.h"

#include "base/text.h"
#include "config/spelling.h"
#include "control/handlers.h"
#include "reapctl/session.h"
#include "reapctl/when.h"

static int unknown_kind(const Invocation *invocation, const char *word) {
    CLEANUP_STRV char **names = strv_split("deployment statefulset cronjob pod node namespace", " ");
    CLEANUP_FREE char *advice = spelling_advice(word, names);
    return usage_error(invocation, "\"%s\" is no kind of object that reapd looks after; %s", word, advice);
}

static int set_namespace(const Invocation *invocation, const char *name, Target *target) {
    if (!valid_dns_label(name))
        return usage_error(invocation, "\"%s\" cannot be the name of a namespace", name);
    if (target->namespace && !streq(target->namespace, name))
        return usage_error(invocation, "the namespace is given twice, as %s and %s", name, target->namespace);
    target->namespace = atom_get(name);
    return 0;
}

int parse_target(const Invocation *invocation, Target *ret) {
    *ret = (Target){ .cluster = invocation->cluster, .namespace = invocation->namespace };
    if (invocation->n_words == 0)
        return 0;

    CLEANUP_FREE char *spelling = strv_join(invocation->words, "/");
    CLEANUP_STRV char **parts = strv_split(spelling, "/");
    CLEANUP_FREE char *tidy = strv_join(parts, "/");
    size_t count = strv_length(parts);
    if (invocation->n_words > 1 && count > 2)
        return usage_error(invocation, "%s takes one object", invocation->command->name);
    if (count == 1 && kind_parse(parts[0]) == KIND_NONE)
        return usage_error(invocation, "\"%s\" lacks a kind; write deploy/%s, node/%s or the like", spelling, parts[0],
                           parts[0]);
    if (count < 2 || count > 3 || !streq(tidy, spelling))
        return usage_error(invocation, "\"%s\" is not an object; write its kind and name, as in deploy/web", spelling);

    Kind kind = kind_parse(parts[count - 2]);
    const char *name = parts[count - 1];
    if (kind == KIND_NAMESPACE && count == 2)
        return set_namespace(invocation, name, ret);
    if (!(BIT(kind) & JUDGED_KINDS))
        return unknown_kind(invocation, parts[count - 2]);
    if (!valid_dns_subdomain(name))
        return usage_error(invocation, "\"%s\" cannot be the name of a %s", name, kind_info(kind)->name);

    ret->kind = kind;
    ret->name = atom_get(name);
    if (kind == KIND_NODE)
        ret->namespace = NULL;
    return count == 3 && kind != KIND_NODE ? set_namespace(invocation, parts[0], ret) : 0;
}

int request_about(const Invocation *invocation, const char *command, json_object **ret) {
    Target target;
    int status = parse_target(invocation, &target);
    if (status != 0)
        return status;
    *ret = request_new(invocation, command);
    json_set_target(*ret, &target);
    return 0;
}

char *object_text(json_object *about) {
    Target target = target_from_json(about);
    return target_text(&target);
}

/* NAMES are those of an enum's values from 1 on. */
static int parse_mask(const Invocation *invocation, const char *flag, char *const *names, Mask *ret) {
    const char *text = flag_value(invocation, flag);
    CLEANUP_STRV char **words = text ? strv_split(text, ", ") : NULL;
    if (text && !words)
        return usage_error(invocation, "--%s names nothing", flag);

    STRV_FOREACH(word, words) {
        size_t index = 0;
        while (names[index] && !same_word(names[index], *word))
            index++;
        if (!names[index]) {
            CLEANUP_FREE char *advice = spelling_advice(*word, names);
            return usage_error(invocation, "there is no %s \"%s\"; %s", flag, *word, advice);
        }
        *ret |= BIT(index + 1);
    }
    return 0;
}

static int parse_time_flag(const Invocation *invocation, const char *flag, Usec *ret) {
    const char *text = flag_value(invocation, flag);
    if (text && when_parse(text, clock_wall(), ret) < 0)
        return usage_error(invocation, "--%s takes a time such as 2h, 03:00, yesterday or 2026-12-24T03:00, not \"%s\"",
                           flag, text);
    return 0;
}

int parse_filter(const Invocation *invocation, RecordFilter *ret) {
    CLEANUP_STRV char **actions = names_in(action_name, ALL_BITS), **results = names_in(result_name, ALL_BITS);

    Target target;
    int status = parse_target(invocation, &target);
    *ret = (RecordFilter){
        .cluster = target.cluster,
        .namespace = target.namespace,
        .kind = target.kind,
        .name = target.name,
        .policy = flag_value(invocation, "policy"),
        .held = flag_given(invocation, "held"),
    };
    if (status != 0 || parse_mask(invocation, "action", actions, &ret->actions) ||
        parse_mask(invocation, "result", results, &ret->results) || parse_time_flag(invocation, "since", &ret->since) ||
        parse_time_flag(invocation, "until", &ret->until) ||
        flag_integer(invocation, "limit", 0, INT32_MAX, &ret->limit))
        return EXIT_USAGE;
    return 0;
}

int parse_record_id(const Invocation *invocation, const char *word, int64_t *ret) {
    if (parse_integer(word, ret) < 0 || *ret <= 0)
        return usage_error(invocation, "\"%s\" is not the ID of a record. To list them: reapctl history", word);
    return 0;
}
