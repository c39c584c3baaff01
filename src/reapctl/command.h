/* command.h: what a reapctl command is, and the command line as it gets it. Each is a file of its own, and a row in
 * main.c. Throughout reapctl, a function that returns no status prints its error and ends the process. */
#pragma once

#include "config/config.h"
#include "reapctl/output.h"

typedef struct Flag {
    const char *name;  /* without its dashes; NULL ends a list */
    const char *value; /* what --help calls its value; NULL for a switch */
    const char *help;
    char letter;
} Flag;

#define FLAGS(...) ((const Flag[]){ __VA_ARGS__, { 0 } })

typedef struct Command Command;

typedef struct Invocation {
    const Command *const *commands; /* all that there are; ends with NULL */
    const Command *command;
    char **words; /* the arguments that are no flags */
    size_t n_words;
    json_object *flags;
    const char *cluster, *namespace; /* NULL unless given */
    bool json, wide;
} Invocation;

struct Command {
    const char *name;
    const char *arguments; /* for the usage line: "[OBJECT]" */
    const char *summary;   /* one short line */
    const char *details;   /* paragraphs, one a line; a line that starts with a space is not wrapped */
    const Flag *flags;     /* beyond those that every command takes */
    size_t min_words, max_words;
    int (*run)(const Invocation *invocation); /* returns the exit status */
};

extern const Flag common_flags[];

/* Fills in INVOCATION, of which only the commands are set. --help and --version need no command. */
void invocation_parse(Invocation *invocation, char *const *arguments);
const Command *find_command(const Invocation *invocation, const char *name); /* or NULL */
/* Until the command is known, any command's flag will do. *RET_VALUE is the value within ARGUMENT, or NULL. */
const Flag *find_flag(const Invocation *invocation, const char *argument, const char **ret_value);

const char *flag_value(const Invocation *invocation, const char *name); /* NULL unless given */
bool flag_given(const Invocation *invocation, const char *name);
const char *flag_reason(const Invocation *invocation); /* --reason, or NULL */
/* These two give 0 if the flag is not given. */
int32_t flag_integer(const Invocation *invocation, const char *name, int32_t least);
Usec flag_duration(const Invocation *invocation, const char *name, Usec least, Usec most);

void print_answer(const Invocation *invocation, json_object *answer, void (*print_as_text)(json_object *answer));
_Noreturn void usage_error(const Invocation *invocation, const char *format, ...) PRINTF(2, 3);
void check_cluster_word(const Invocation *invocation, const char *name); /* --cluster must not name another */

typedef struct HelpEntry {
    const char *heading; /* either of the two; neither ends a list */
    const Command *command;
} HelpEntry;

void print_help(const Invocation *invocation, const HelpEntry *contents);
/* What the shells' scripts ask, as `reapctl __complete WORD... UNFINISHED`. Prints a line for each way to finish the
 * last word, as WORD or WORD:DESCRIPTION, or else the line ":files". No cluster is contacted. */
void print_completions(Invocation *invocation, char *const *words);
