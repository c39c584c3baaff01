/* reapctl: the operator's command line. */
#include <signal.h>

#include "base/loop.h"
#include "power/ipmitool.h"
#include "power/snmp.h"
#include "reapctl/command.h"

/* In the order of --help. A GROUP is the heading of the commands that follow it. */
#define COMMANDS(GROUP, ROW)                                                                                           \
    GROUP("See how things stand:")                                                                                     \
    ROW(status)                                                                                                        \
    ROW(history)                                                                                                       \
    ROW(show)                                                                                                          \
    ROW(explain)                                                                                                       \
    ROW(report)                                                                                                        \
    GROUP("Decide, undo or wait:")                                                                                     \
    ROW(approve)                                                                                                       \
    ROW(deny)                                                                                                          \
    ROW(restore)                                                                                                       \
    ROW(release)                                                                                                       \
    ROW(pause)                                                                                                         \
    ROW(resume)                                                                                                        \
    GROUP("Deal with dead nodes:")                                                                                     \
    ROW(fence)                                                                                                         \
    ROW(repair)                                                                                                        \
    ROW(confirm_off)                                                                                                   \
    GROUP("Try out and change the configuration:")                                                                     \
    ROW(config)                                                                                                        \
    ROW(check)                                                                                                         \
    ROW(reload)                                                                                                        \
    ROW(record)                                                                                                        \
    ROW(replay)                                                                                                        \
    ROW(import)                                                                                                        \
    GROUP("Look after clusters and their history:")                                                                    \
    ROW(enroll)                                                                                                        \
    ROW(unenroll)                                                                                                      \
    ROW(rbac)                                                                                                          \
    ROW(accept)                                                                                                        \
    ROW(rename)                                                                                                        \
    ROW(forget)                                                                                                        \
    ROW(backup)

#define NOTHING(name)
#define DECLARE(name) extern const Command command_##name;
COMMANDS(NOTHING, DECLARE)

#define ADDRESS(name) &command_##name,
static const Command *const commands[] = { COMMANDS(NOTHING, ADDRESS) NULL };

#define HEADING(text) { .heading = (text) },
#define ENTRY(name) { .command = &command_##name },
static const HelpEntry contents[] = { COMMANDS(HEADING, ENTRY){ 0 } };

int main(int argc, char **argv) {
    ipmitool_run_if_asked(argv);
    snmp_run_if_asked(argv);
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
        print_help(&invocation, contents);
    } else if (flag_given(&invocation, "version")) {
        print_line("reapctl %s", PACKAGE_VERSION);
    } else {
        output_setup(invocation.json, SIZE_MAX);
        if (invocation.wide)
            output_widen();
        quit(invocation.command->run(&invocation));
    }
    quit(0);
}
