#include "reapctl/command.h"

#include "config/spelling.h"

#define REASON_LIMIT 500

const Flag common_flags[] = {
    { "cluster", "NAME", "The cluster, where that is not clear" },
    { "namespace", "NAME", "The namespace, where that is not clear", 'n' },
    { "all-namespaces", NULL, "Every namespace, as without -n", 'A' },
    { "json", NULL, "Print JSON" },
    { "output", "FORMAT", "json, or wide for more columns that are never cut", 'o' },
    { "config", "FILE", "Use this configuration, not $REAPD_CONFIG or the installed one" },
    { "help", NULL, "Show this help", 'h' },
    { "version", NULL, "Show the version" },
    { 0 },
};

void usage_error(const Invocation *invocation, const char *format, ...) {
    print_error(EXIT_USAGE, "%s", (char *)until_exit(FORMATTED(format)));
    print_note("For help: reapctl %s--help", invocation->command ? textf("%s ", invocation->command->name) : "");
    quit(EXIT_USAGE);
}

/* *RET_VALUE is a value that is part of the same argument, as in --since=1h or -nshop. */
static const Flag *match_flag(const Flag *flags, const char *argument, const char **ret_value) {
    for (const Flag *flag = flags; flag && flag->name; flag++) {
        const char *rest = startswith(startswith(argument, "--"), flag->name);
        if (rest && *rest && *rest != '=')
            continue;
        if (!rest && flag->letter && argument[1] == flag->letter)
            rest = argument + 2;
        if (rest) {
            *ret_value = *rest ? rest + (*rest == '=') : NULL;
            return flag;
        }
    }
    return NULL;
}

const Flag *find_flag(const Invocation *invocation, const char *argument, const char **ret_value) {
    const Flag *flag = match_flag(common_flags, argument, ret_value);
    for (const Command *const *each = invocation->commands; *each && !flag; each++)
        if (!invocation->command || invocation->command == *each)
            flag = match_flag((*each)->flags, argument, ret_value);
    return flag;
}

static bool is_flag(const char *argument) {
    return argument[0] == '-' && argument[1];
}

static const Flag *require_flag(const Invocation *invocation, const char *argument, const char **ret_value) {
    const Flag *flag = find_flag(invocation, argument, ret_value);
    if (flag)
        return flag;

    const Command *command = invocation->command;
    CLEANUP_STRV char **names = NULL;
    for (flag = common_flags; flag->name; flag++)
        strv_add(&names, flag->name);
    for (flag = command ? command->flags : NULL; flag && flag->name; flag++)
        strv_add(&names, flag->name);
    const char *name = textf("%.*s", (int)strcspn(argument, "="), argument), *nearest = nearest_word(name, names);
    usage_error(invocation, "%s has no option %s%s", command ? command->name : "reapctl", name,
                nearest ? textf("; did you mean --%s?", nearest) : "");
}

const Command *find_command(const Invocation *invocation, const char *name) {
    const Command *const *command = invocation->commands;
    while (*command && !streq((*command)->name, name))
        command++;
    return *command;
}

/* Flags may come first, so the command is the first word that is not a flag's value. */
static void take_command(Invocation *invocation, char *const *word) {
    for (; *word && (is_flag(*word) || streq(*word, "help")); word++) {
        const char *value = NULL;
        if (streq(*word, "help"))
            json_set_string(invocation->flags, "help", "");
        else if (!streq(*word, "--"))
            word += require_flag(invocation, *word, &value)->value && !value && word[1];
    }
    invocation->command = find_command(invocation, *word);
    if (invocation->command || !*word)
        return;

    CLEANUP_STRV char **names = NULL;
    for (const Command *const *command = invocation->commands; *command; command++)
        strv_add(&names, (*command)->name);
    CLEANUP_FREE char *advice = spelling_advice(*word, names);
    usage_error(invocation, "there is no command \"%s\"; %s", *word, advice);
}

/* Moves *CURSOR on to the value, if that is an argument of its own. */
static void take_flag(Invocation *invocation, char *const **cursor) {
    const char *value = NULL;
    const Flag *flag = require_flag(invocation, **cursor, &value);
    if (!flag->value && value)
        usage_error(invocation, "--%s takes no value", flag->name);

    /* In `--reason --dry-run`, the value was forgotten. */
    if (flag->value && !value && !startswith((*cursor)[1], "--") && (*cursor)[1])
        value = *++*cursor;
    /* An empty value is mostly an unset shell variable, and must not widen what a command touches. */
    if (flag->value && isempty(value))
        usage_error(invocation, "--%s needs a value: --%s %s", flag->name, flag->name, flag->value);

    const char *earlier = flag_value(invocation, flag->name);
    if (earlier && flag->value && !streq(earlier, value))
        usage_error(invocation, "--%s is given twice, as \"%s\" and \"%s\"", flag->name, earlier, value);
    json_set(invocation->flags, flag->name, must(json_object_new_string(value ? value : "")));
}

void invocation_parse(Invocation *invocation, char *const *arguments) {
    bool flags_ended = false, past_command = false;
    take_command(invocation, arguments);
    STRV_FOREACH(argument, arguments)
        if (!flags_ended && streq(*argument, "--"))
            flags_ended = true;
        else if (!flags_ended && is_flag(*argument))
            take_flag(invocation, &argument);
        else if (past_command)
            strv_add(&invocation->words, *argument);
        else
            past_command = !streq(*argument, "help");

    invocation->n_words = strv_length(invocation->words);
    invocation->cluster = flag_value(invocation, "cluster");
    invocation->namespace = flag_value(invocation, "namespace");
    const char *format = flag_value(invocation, "output");
    invocation->json = flag_given(invocation, "json") || streq(format, "json");
    invocation->wide = streq(format, "wide");
    if (format && !invocation->wide && !streq(format, "json"))
        usage_error(invocation, "--output takes json or wide, not \"%s\"", format);
    if (invocation->namespace && flag_given(invocation, "all-namespaces"))
        usage_error(invocation, "give either -n or -A, not both");
    if (invocation->namespace && !valid_dns_label(invocation->namespace))
        usage_error(invocation, "\"%s\" cannot be the name of a namespace", invocation->namespace);
    if (flag_given(invocation, "help") || flag_given(invocation, "version"))
        return;
    const Command *command = invocation->command;
    if (!command)
        usage_error(invocation, "a command is missing; to see how things stand: reapctl status");
    if (invocation->n_words < command->min_words)
        usage_error(invocation, "an argument is missing: reapctl %s %s", command->name, command->arguments);
    if (invocation->n_words > command->max_words)
        usage_error(invocation, "\"%s\" is one argument too many", invocation->words[command->max_words]);
}

const char *flag_value(const Invocation *invocation, const char *name) {
    return json_get_string(invocation->flags, name);
}

bool flag_given(const Invocation *invocation, const char *name) {
    return flag_value(invocation, name);
}

const char *flag_reason(const Invocation *invocation) {
    const char *reason = flag_value(invocation, "reason");
    if (reason && strlen(reason) > REASON_LIMIT)
        usage_error(invocation, "--reason may be %d bytes long at most", REASON_LIMIT);
    return reason;
}

int32_t flag_integer(const Invocation *invocation, const char *name, int32_t least) {
    const char *text = flag_value(invocation, name);
    int64_t value = 0;
    if (text && (parse_integer(text, &value) < 0 || value < least || value > INT32_MAX))
        usage_error(invocation, "--%s takes a whole number from %d to %d, not \"%s\"", name, least, INT32_MAX, text);
    return (int32_t)value;
}

Usec flag_duration(const Invocation *invocation, const char *name, Usec least, Usec most) {
    const char *text = flag_value(invocation, name);
    Usec value = 0;
    if (text && (duration_parse(text, &value, NULL) < 0 || value < least))
        usage_error(invocation, "--%s takes a duration such as 30m, 2h or 1d, not \"%s\"", name, text);
    if (value > most)
        usage_error(invocation, "--%s may be %s at most", name, format_duration(most).text);
    return value;
}

void print_answer(const Invocation *invocation, json_object *answer, void (*print_as_text)(json_object *answer)) {
    (invocation->json ? print_json : print_as_text)(answer);
}

void check_cluster_word(const Invocation *invocation, const char *name) {
    if (invocation->cluster && !streq(invocation->cluster, name))
        usage_error(invocation, "the cluster is given twice, as %s and %s", name, invocation->cluster);
}
