/* --help, from the table of commands. */
#include "reapctl/command.h"

#define HELP_WIDTH 80

static void print_flags(const char *heading, const Flag *flags) {
    Table table = { heading, .indent = 2, .whole = true };
    for (const Flag *flag = flags; flag && flag->name; flag++) {
        const char *letter = flag->letter ? textf("-%c,", flag->letter) : "";
        TABLE_ROW(&table, textf("%-3s --%s %s", letter, flag->name, or_else(flag->value, "")), flag->help);
    }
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

void print_help(const Invocation *invocation, const HelpEntry *contents) {
    const Command *command = invocation->command;
    output_setup(false, HELP_WIDTH);
    if (!command) {
        print_line("Usage: reapctl COMMAND [ARGUMENT...] [OPTION...]");
        print_heading("See what reapd did and why, undo it, or make it wait.");
        for (const HelpEntry *entry = contents; entry->heading || entry->command; entry++)
            if (entry->heading)
                print_heading("%s", entry->heading);
            else
                print_line("  %-11s  %s", entry->command->name, entry->command->summary);
        print_flags("Options:", common_flags);
        print_details("For more about a command: reapctl COMMAND --help\n"
                      "Exit status: 0 done, 1 failed, 2 usage, 3 reapd is not running, 78 bad configuration.");
        return;
    }

    print_line("Usage: reapctl %s %s%s[OPTION...]", command->name, or_else(command->arguments, ""),
               command->arguments ? " " : "");
    print_heading("%s.", command->summary);
    print_details(command->details);
    print_flags("Options:", command->flags);
    print_flags("Options of every command:", common_flags);
}
