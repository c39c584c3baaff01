/* What the shells offer after Tab. It must not fail, whatever cannot be read. */
#include <ctype.h>
#include <inttypes.h>

#include "control/handlers.h"
#include "control/server.h"
#include "reapctl/orders.h"

#define RECENT_RECORDS 200

typedef struct Line {
    Invocation *typed;    /* the words before the cursor */
    Config *daemon;       /* [Daemon] only; NULL if it cannot be read */
    const char *finished; /* the part of the last word that stays: "scale-down," */
    const char *start;    /* the rest of it */
    size_t field;         /* the offset of the member of a Record that is being offered */
    char **offered;
} Line;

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

static void each_record(Line *line, RecordFilter filter, int (*visit)(void *line, const Record *record)) {
    CLEANUP(store_closep) Store *store = NULL;
    if (!line->daemon)
        return;
    filter.cluster = line->typed->cluster;
    filter.namespace = line->typed->namespace;
    become_owner(line->daemon->daemon.state_directory);
    if (store_open(line->daemon->daemon.state_directory, STORE_READ, &store, NULL) >= 0)
        (void)store_each_record(store, &filter, visit, line);
}

static void each_held_or_recent(Line *line, int (*visit)(void *line, const Record *record)) {
    each_record(line, (RecordFilter){ .held = true }, visit);
    each_record(line, (RecordFilter){ .limit = RECENT_RECORDS }, visit);
}

/* NULL if the daemon does not answer. */
static json_object *running_clusters(const Line *line) {
    json_object *reply = NULL;
    if (line->daemon)
        (void)remote_call(line->daemon->daemon.control_socket, request_new(line->typed, "status"), 0, &reply, NULL);
    return json_get_array(json_get_object(until_exit(reply), "answer"), "clusters");
}

static int offer_field(void *userdata, const Record *record) {
    Line *line = userdata;
    offer(line, *(char *const *)((const char *)record + line->field), NULL);
    return 0;
}

static void offer_fields(Line *line, size_t offset) {
    line->field = offset;
    each_held_or_recent(line, offer_field);
}

/* A member of the group cannot list the kubeconfigs. */
static void offer_clusters(Line *line) {
    CLEANUP(config_freep) Config *config = NULL;
    if (config_load(chosen_config_path(line->typed), &config, NULL) >= 0)
        ARRAY_FOREACH(cluster, config->clusters, config->n_clusters)
            offer(line, cluster->name, NULL);

    json_object *running = running_clusters(line), *cluster = NULL;
    JSON_FOREACH(cluster, running)
        offer(line, json_get_string(cluster, "name"), NULL);
    if (!config && !running)
        offer_fields(line, offsetof(Record, cluster));
}

/* In the spelling that was begun: shop/deploy/web, deploy/web, or web after the word deployment. */
static void offer_target(Line *line, Target target) {
    if (!target.name || !(BIT(target.kind) & JUDGED_KINDS))
        return;
    if (line->typed->n_words > 0) {
        if (line->typed->n_words == 1 && kind_parse(line->typed->words[0]) == target.kind)
            offer(line, target.name, NULL);
        return;
    }

    CLEANUP_FREE char *whole = target_text(&target);
    if (!line->typed->namespace && offer(line, whole, NULL))
        return;
    target.namespace = NULL;
    CLEANUP_FREE char *brief = target_text(&target);
    offer(line, brief, NULL);
}

static int offer_object(void *line, const Record *record) {
    offer_target(line, (Target){ .namespace = record->namespace, .kind = record->kind, .name = record->name });
    return 0;
}

/* A list of status. Of a stranded pod, its node is offered. */
static void offer_listed(Line *line, const char *list) {
    json_object *running = running_clusters(line), *cluster = NULL, *item = NULL;
    JSON_FOREACH(cluster, running)
        JSON_FOREACH(item, json_get_array(cluster, list))
            if (streq(list, "stranded"))
                offer(line, json_get_string(item, "node"), NULL);
            else
                offer_target(line, target_from_json(item));
}

static int offer_id(void *line, const Record *record) {
    CLEANUP_FREE char *object = record_object(record);
    offer(line, textf("%" PRId64, record->id), textf("%s %s", action_name(record->action), object));
    return 0;
}

static int offer_request(void *line, const Record *record) {
    return record->guard == GUARD_APPROVAL ? offer_id(line, record) : 0;
}

/* Takes WORDS over. */
static void offer_each(Line *line, char **words) {
    STRV_FOREACH(word, words)
        offer(line, *word, NULL);
    strv_free(words);
}

/* WORD is a command, or a flag with its dashes. */
static void offer_after(Line *line, const char *word) {
    if (word_in(word, "--cluster accept enroll unenroll rbac")) {
        offer_clusters(line);
    } else if (word_in(word, "rename forget")) {
        if (line->typed->n_words == 0)
            offer_fields(line, offsetof(Record, cluster));
        else
            offer_clusters(line);
    } else if (word_in(word, "approve deny")) {
        each_record(line, (RecordFilter){ .results = BIT(RESULT_WITHHELD), .limit = RECENT_RECORDS }, offer_request);
    } else if (streq(word, "--output")) {
        offer_each(line, strv_split("json wide", " "));
    } else if (streq(word, "--actor")) {
        offer_fields(line, offsetof(Record, actor));
    } else if (word_in(word, "restore release") &&
               isdigit((unsigned char)*(line->typed->words ? line->typed->words[0] : line->start))) {
        each_record(line, (RecordFilter){ .held = true }, offer_id);
    } else if (word_in(word, "restore release")) {
        each_record(line, (RecordFilter){ .held = true }, offer_object);
        offer_listed(line, "adopted");
    } else if (word_in(word, "history explain pause resume")) {
        each_held_or_recent(line, offer_object);
        offer_listed(line, "due");
    } else if (word_in(word, "fence repair confirm-off")) {
        line->field = offsetof(Record, name);
        each_record(line, (RecordFilter){ .kind = KIND_NODE, .limit = RECENT_RECORDS }, offer_field);
        offer_listed(line, "stranded");
    } else if (streq(word, "show")) {
        each_held_or_recent(line,
                            line->typed->n_words || isalpha((unsigned char)*line->start) ? offer_object : offer_id);
    } else if (streq(word, "--namespace")) {
        offer_fields(line, offsetof(Record, namespace));
    } else if (streq(word, "--policy")) {
        offer_fields(line, offsetof(Record, policy));
    } else if (streq(word, "--action")) {
        offer_each(line, names_in(action_name, ALL_BITS));
    } else if (streq(word, "--result")) {
        offer_each(line, names_in(result_name, ALL_BITS));
    } else if (streq(word, "--allow")) {
        offer_each(line, names_in(guard_name, guards_to_allow(line->typed->command)));
    } else if (streq(word, "--from") && line->typed->command == find_command(line->typed, "import")) {
        offer_each(line, strv_split("crashloop-operator terminating-pod-reaper nodereaper", " "));
    } else if (word_in(word, "--config --kubeconfig backup record replay import")) {
        print_line(":files");
    }
}

static void offer_values(Line *line, const Flag *flag, const char *value) {
    const char *comma = strrchr(value, ',');
    line->finished = comma ? textf("%.*s", (int)(comma + 1 - value), value) : NULL;
    line->start = comma ? comma + 1 : value;
    offer_after(line, textf("--%s", flag->name));
}

static void offer_flags(Line *line, const Flag *flags) {
    for (const Flag *flag = flags; flag && flag->name; flag++)
        if (!flag_given(line->typed, flag->name))
            offer(line, textf("--%s", flag->name), flag->help);
}

/* Unlike invocation_parse, this takes a line that is unfinished. Returns the flag that still awaits its value. */
static const Flag *read_typed(char *const *words, size_t count, Invocation *typed) {
    const Flag *open = NULL;
    ARRAY_FOREACH(word, words, count) {
        const char *value = *word;
        const Flag *flag = open ? open : **word == '-' ? find_flag(typed, *word, &value) : NULL;
        open = flag && flag->value && !value ? flag : NULL;
        if (flag && !open)
            json_set_string(typed->flags, flag->name, or_else(value, ""));
        else if (!flag && typed->command)
            strv_add(&typed->words, *word);
        else if (!flag)
            typed->command = find_command(typed, *word);
    }
    typed->n_words = strv_length(typed->words);
    typed->cluster = flag_value(typed, "cluster");
    typed->namespace = flag_value(typed, "namespace");
    return open;
}

void print_completions(Invocation *invocation, char *const *words) {
    size_t count = strv_length(words);
    if (count == 0)
        return;

    Line line = { invocation, .start = words[count - 1] };
    const Flag *flag = read_typed(words, count - 1, invocation);
    const Command *command = invocation->command;
    (void)config_load_daemon(chosen_config_path(invocation), &line.daemon, NULL);
    const char *value = line.start;
    if (!flag && startswith(value, "--") && strchr(value, '='))
        flag = find_flag(invocation, line.start, &value);

    if (flag) {
        offer_values(&line, flag, value);
    } else if (*line.start == '-') {
        offer_flags(&line, command ? command->flags : NULL);
        offer_flags(&line, common_flags);
    } else if (!command) {
        for (const Command *const *each = invocation->commands; *each; each++)
            offer(&line, (*each)->name, (*each)->summary);
    } else if (invocation->n_words < command->max_words) {
        offer_after(&line, command->name);
    }
    config_freep(&line.daemon);
    strv_free(line.offered);
}
