/* --help, from the table of commands. */
#include "base/text.h"
#include "reapctl/command.h"
#include "reapctl/output.h"
#include "reapctl/table.h"

#define HELP_WIDTH 80

static void print_flags(const char *heading, const Flag *flags) {
    CLEANUP(table_done) Table table = { .indent = 2, .whole = true };
    for (const Flag *flag = flags; flag->name; flag++) {
        const char letter[] = { '-', flag->letter, ',', '\0' };
        CLEANUP_FREE char *usage =
            xasprintf("%-3s --%s %s", flag->letter ? letter : "", flag->name, or_else(flag->value, ""));
        TABLE_ROW(&table, usage, flag->help);
    }
    print_heading("%s", heading);
    table_print(&table);
}

static void print_details(const char *details) {
    CLEANUP_STRV char **lines = strv_split(details, "\n");
    STRV_FOREACH(line, lines)
        if (**line == ' ')
            print_line("%s", *line);
        else
            print_heading("%s", *line);
}

static void print_commands(void) {
    CLEANUP(table_done) Table table = { .indent = 2, .whole = true };
    for (const Command *const *command = commands; *command; command++)
        TABLE_ROW(&table, (*command)->name, (*command)->summary);
    print_heading("Commands:");
    table_print(&table);
}

void print_help(const Command *command) {
    output_limit_width(HELP_WIDTH);
    if (!command) {
        print_line("Usage: reapctl COMMAND [ARGUMENT...] [OPTION...]");
        print_heading("See what reapd did and why, undo it, or make it wait.");
        print_commands();
        print_flags("Options:", common_flags);
        print_details("For more about a command: reapctl COMMAND --help\n"
                      "Exit status: 0 done, 1 failed, 2 usage, 3 reapd is not running, 78 bad configuration.");
        return;
    }

    print_line("Usage: reapctl %s %s%s[OPTION...]", command->name, or_else(command->arguments, ""),
               command->arguments ? " " : "");
    print_heading("%s.", command->summary);
    print_details(command->details);
    if (command->flags)
        print_flags("Options:", command->flags);
    print_flags("Options of every command:", common_flags);
}
