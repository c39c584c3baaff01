/* reapctl: the operator's command line. */
#include <signal.h>

#include "base/loop.h"
#include "reapctl/command.h"

/* In the order of --help. */
#define COMMANDS(ROW)                                                                                                  \
    ROW(status)                                                                                                        \
    ROW(history)                                                                                                       \
    ROW(show)                                                                                                          \
    ROW(explain)                                                                                                       \
    ROW(restore)                                                                                                       \
    ROW(pause)                                                                                                         \
    ROW(resume)                                                                                                        \
    ROW(fence)                                                                                                         \
    ROW(confirm_off)                                                                                                   \
    ROW(record)                                                                                                        \
    ROW(replay)                                                                                                        \
    ROW(check)                                                                                                         \
    ROW(enroll)                                                                                                        \
    ROW(rbac)                                                                                                          \
    ROW(reload)                                                                                                        \
    ROW(accept)                                                                                                        \
    ROW(backup)                                                                                                        \
    ROW(import)

#define DECLARE(name) extern const Command command_##name;
COMMANDS(DECLARE)

#define ADDRESS(name) &command_##name,
static const Command *const commands[] = { COMMANDS(ADDRESS) NULL };

int main(int argc, char **argv) {
    /* A reader that goes away must not end a restore halfway. */
    (void)signal(SIGPIPE, SIG_IGN);
    end_if_out_of_memory(atexit(loop_free) != 0);
    output_setup(false, SIZE_MAX);
    /* What goes wrong comes back as a command's error, so the daemon's log would only repeat it. */
    log_setup(LOG_CRIT, LOG_FORMAT_TEXT);

    Invocation invocation = { commands, .flags = json_new_object() };
    if (argc > 1 && streq(argv[1], "__complete")) {
        print_completions(&invocation, argv + 2);
        quit(0);
    }

    invocation_parse(&invocation, argv + (argc > 0));
    if (flag_given(&invocation, "help")) {
        print_help(&invocation);
    } else if (flag_given(&invocation, "version")) {
        print_line("reapctl %s", PACKAGE_VERSION);
    } else {
        output_setup(invocation.json, SIZE_MAX);
        quit(invocation.command->run(&invocation));
    }
    quit(0);
}
