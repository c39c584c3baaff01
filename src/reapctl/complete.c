#include "reapctl/complete.h"

#include <inttypes.h>

#include "base/text.h"
#include "control/handlers.h"
#include "control/server.h"
#include "reapctl/configuration.h"
#include "reapctl/object.h"
#include "reapctl/output.h"
#include "reapctl/session.h"

#define RECENT_RECORDS 200

typedef struct Line {
    Invocation typed;     /* the words before the cursor */
    const char *finished; /* the part of the last word that stays: "scale-down," */
    const char *start;    /* the rest of it */
    char **offered;
} Line;

typedef void Source(Line *line);

/* Bash inserts a word unquoted, so one that a shell would interpret is left out. */
static bool offer(Line *line, const char *word, const char *description) {
    if (isempty(word) || !startswith(word, line->start) || !consists_of(word, ALPHANUMERIC "-_./@+"))
        return false;
    if (!strv_contains(line->offered, word)) {
        strv_add(&line->offered, word);
        print_line("%s%s%s%s", or_else(line->finished, ""), word, description ? ":" : "", or_else(description, ""));
    }
    return true;
}

static void offer_each(Line *line, const char *text) {
    CLEANUP_STRV char **words = strv_split(text, " ");
    STRV_FOREACH(word, words)
        offer(line, *word, NULL);
}

static void each_record(Line *line, RecordFilter filter, int (*visit)(void *line, const Record *record)) {
    CLEANUP(store_closep) Store *store = NULL;
    filter.cluster = line->typed.cluster;
    filter.namespace = line->typed.namespace;
    if (open_history(&line->typed, &store) == 0)
        (void)store_each_record(store, &filter, visit, line);
}

static void each_held_or_recent(Line *line, int (*visit)(void *line, const Record *record)) {
    each_record(line, (RecordFilter){ .held = true }, visit);
    each_record(line, (RecordFilter){ .limit = RECENT_RECORDS }, visit);
}

/* NULL if the daemon does not answer. */
static json_object *daemon_status(const Line *line) {
    CLEANUP(config_freep) Config *config = NULL;
    CLEANUP_JSON json_object *request = request_new(&line->typed, "status"), *reply = NULL;
    if (load_daemon_config(&line->typed, &config) != 0 ||
        remote_call(config->daemon.control_socket, request, 0, &reply, NULL) < 0)
        return NULL;
    return json_object_get(json_get_array(json_get_object(reply, "answer"), "clusters"));
}

static int offer_cluster(void *line, const Record *record) {
    offer(line, record->cluster, NULL);
    return 0;
}

/* A member of the group cannot list the kubeconfigs. */
static void clusters(Line *line) {
    CLEANUP(config_freep) Config *config = NULL;
    if (config_load(config_path(flag_value(&line->typed, "config")), &config, NULL) >= 0)
        ARRAY_FOREACH(cluster, config->clusters, config->n_clusters)
            offer(line, cluster->name, NULL);

    CLEANUP_JSON json_object *running = daemon_status(line);
    json_object *cluster = NULL;
    JSON_FOREACH(cluster, running)
        offer(line, json_get_string(cluster, "name"), NULL);
    if (!config && !running)
        each_held_or_recent(line, offer_cluster);
}

/* In the spelling that was begun: shop/deploy/web, deploy/web, or web after the word deployment. */
static void offer_target(Line *line, Target target) {
    if (!target.name || !(BIT(target.kind) & JUDGED_KINDS))
        return;
    if (line->typed.n_words > 0) {
        if (line->typed.n_words == 1 && kind_parse(line->typed.words[0]) == target.kind)
            offer(line, target.name, NULL);
        return;
    }

    CLEANUP_FREE char *whole = target_text(&target);
    if (!line->typed.namespace && offer(line, whole, NULL))
        return;
    target.namespace = NULL;
    CLEANUP_FREE char *brief = target_text(&target);
    offer(line, brief, NULL);
}

static int offer_object(void *line, const Record *record) {
    offer_target(line, (Target){ .namespace = record->namespace, .kind = record->kind, .name = record->name });
    return 0;
}

static void each_in_status(Line *line, const char *list, void (*visit)(Line *line, json_object *item)) {
    CLEANUP_JSON json_object *running = daemon_status(line);
    json_object *cluster = NULL, *item = NULL;
    JSON_FOREACH(cluster, running)
        JSON_FOREACH(item, json_get_array(cluster, list))
            visit(line, item);
}

static void offer_listed(Line *line, json_object *item) {
    offer_target(line, target_from_json(item));
}

static void held_objects(Line *line) {
    each_record(line, (RecordFilter){ .held = true }, offer_object);
    each_in_status(line, "adopted", offer_listed);
}

static void known_objects(Line *line) {
    each_held_or_recent(line, offer_object);
    each_in_status(line, "due", offer_listed);
}

static int offer_node(void *line, const Record *record) {
    offer(line, record->name, NULL);
    return 0;
}

static void offer_host(Line *line, json_object *pod) {
    offer(line, json_get_string(pod, "node"), NULL);
}

static void troubled_nodes(Line *line) {
    each_record(line, (RecordFilter){ .kind = KIND_NODE, .limit = RECENT_RECORDS }, offer_node);
    each_in_status(line, "stranded", offer_host);
}

static int offer_id(void *line, const Record *record) {
    CLEANUP_FREE char *id = xasprintf("%" PRId64, record->id), *object = record_object(record);
    CLEANUP_FREE char *description = xasprintf("%s %s", action_name(record->action), object);
    offer(line, id, description);
    return 0;
}

static void record_ids(Line *line) {
    if (line->typed.n_words == 0)
        each_held_or_recent(line, offer_id);
}

static int offer_namespace(void *line, const Record *record) {
    offer(line, record->namespace, NULL);
    return 0;
}

static void namespaces(Line *line) {
    each_held_or_recent(line, offer_namespace);
}

static int offer_policy(void *line, const Record *record) {
    offer(line, record->policy, NULL);
    return 0;
}

static void policies(Line *line) {
    each_held_or_recent(line, offer_policy);
}

static void actions(Line *line) {
    for (ActionType action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        offer(line, action_name(action), NULL);
}

static void results(Line *line) {
    for (Result result = RESULT_NONE + 1; result < RESULT_COUNT; result++)
        offer(line, result_name(result), NULL);
}

static void fence_guards(Line *line) {
    offer(line, guard_name(GUARD_CORDONED), NULL);
    offer(line, guard_name(GUARD_CONTROL_PLANE_FENCE), NULL);
}

static void replaced_tools(Line *line) {
    offer_each(line, "crashloop-operator terminating-pod-reaper nodereaper");
}

static void files(UNUSED Line *line) {
    print_line(":files");
}

static const struct {
    const char *after; /* commands, and flags with their dashes */
    Source *source;
} sources[] = {
    { "--cluster accept enroll rbac", clusters },
    { "restore", held_objects },
    { "history explain pause resume", known_objects },
    { "fence confirm-off", troubled_nodes },
    { "show", record_ids },
    { "--namespace", namespaces },
    { "--policy", policies },
    { "--action", actions },
    { "--result", results },
    { "--allow", fence_guards },
    { "--from", replaced_tools },
    { "--config --kubeconfig backup record replay import", files },
};

static void offer_after(Line *line, const char *word) {
    for (size_t i = 0; i < ELEMENTSOF(sources); i++)
        if (word_in(word, sources[i].after))
            sources[i].source(line);
}

static void offer_values(Line *line, const Flag *flag, const char *value) {
    const char *comma = strrchr(value, ',');
    CLEANUP_FREE char *finished = comma ? xstrndup(value, (size_t)(comma + 1 - value)) : NULL;
    CLEANUP_FREE char *name = xasprintf("--%s", flag->name);
    line->finished = finished;
    line->start = comma ? comma + 1 : value;
    offer_after(line, name);
    line->finished = NULL;
}

static void offer_flags(Line *line, const Flag *flags) {
    for (const Flag *flag = flags; flag && flag->name; flag++) {
        CLEANUP_FREE char *word = xasprintf("--%s", flag->name);
        if (!flag_given(&line->typed, flag->name))
            offer(line, word, flag->help);
    }
}

/* Unlike invocation_parse, this takes a line that is unfinished. Returns the flag that still awaits its value. */
static const Flag *read_typed(char *const *words, size_t count, Invocation *typed) {
    const Flag *open = NULL;
    ARRAY_FOREACH(word, words, count) {
        const char *value = *word;
        const Flag *flag = open ? open : **word == '-' ? find_flag(typed->command, *word, &value) : NULL;
        open = flag && flag->value && !value ? flag : NULL;
        if (flag && !open)
            json_set_string(typed->flags, flag->name, or_else(value, ""));
        else if (!flag && typed->command)
            strv_add(&typed->words, *word);
        else if (!flag)
            for (const Command *const *command = commands; *command; command++)
                if (streq((*command)->name, *word))
                    typed->command = *command;
    }
    typed->n_words = strv_length(typed->words);
    typed->cluster = flag_value(typed, "cluster");
    typed->namespace = flag_value(typed, "namespace");
    return open;
}

void print_completions(char *const *words) {
    size_t count = strv_length(words);
    if (count == 0)
        return;

    Line line = { .typed.flags = json_new_object(), .start = words[count - 1] };
    const Flag *flag = read_typed(words, count - 1, &line.typed);
    const Command *command = line.typed.command;
    const char *value = line.start;
    if (!flag && startswith(value, "--") && strchr(value, '='))
        flag = find_flag(command, line.start, &value);

    if (flag) {
        offer_values(&line, flag, value);
    } else if (*line.start == '-') {
        offer_flags(&line, command ? command->flags : NULL);
        offer_flags(&line, common_flags);
    } else if (!command) {
        for (const Command *const *each = commands; *each; each++)
            offer(&line, (*each)->name, (*each)->summary);
    } else if (line.typed.n_words < command->max_words) {
        offer_after(&line, command->name);
    }
    invocation_done(&line.typed);
    strv_free(line.offered);
}
