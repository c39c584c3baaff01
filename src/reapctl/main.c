/* reapctl: the operator's command line. */
#include <signal.h>

#include "base/loop.h"
#include "base/text.h"
#include "reapctl/command.h"
#include "reapctl/complete.h"
#include "reapctl/output.h"

static int run(const Invocation *invocation) {
    if (flag_given(invocation, "help")) {
        print_help(invocation->command);
        return 0;
    }
    if (flag_given(invocation, "version")) {
        print_line("reapctl %s", PACKAGE_VERSION);
        return 0;
    }
    output_setup(invocation->json);
    return invocation->command->run(invocation);
}

int main(int argc, char **argv) {
    /* A reader that goes away must not end a restore halfway. */
    (void)signal(SIGPIPE, SIG_IGN);
    output_setup(false);
    /* What goes wrong comes back as a command's error, so the daemon's log would only repeat it. */
    log_setup(LOG_CRIT, LOG_FORMAT_TEXT);

    if (argc > 1 && streq(argv[1], COMPLETE_COMMAND)) {
        print_completions(argv + 2);
        loop_free();
        return output_finish(0);
    }

    CLEANUP(invocation_done) Invocation invocation = { 0 };
    int status = invocation_parse(argv + (argc > 0), &invocation);
    if (status == 0)
        status = run(&invocation);
    loop_free();
    return output_finish(status);
}
