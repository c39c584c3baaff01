/* A workload that was stopped stays held, unless RestoreOnChange brings it back. */
#include <inttypes.h>

#include "rules/checklist.h"

Verdict rule_held(const Facts *facts, const Policy *policy, Checks *checks) {
    const Record *hold = facts->memory->hold;
    Checklist list = checklist_begin(facts, policy, ACTION_RESTORE, checks);

    if (!hold) {
        check_that(&list, false, OUTCOME_HELD, "held", NULL, "its annotations say that it was stopped: %s",
                   workload_marks(as_workload(facts->object), facts->memory)->reason);
        return list.verdict;
    }

    bool changed = facts->memory->changed_while_held;
    bool restores = policy && policy->crash_loop.restore_on_change;
    check_that(&list, changed && restores, OUTCOME_HELD, "RestoreOnChange", restores ? "yes" : "no",
               "stopped at %s (%s), and its pod template has %s since. To restore it: reapctl restore %" PRId64,
               format_time(hold->time).text, hold->message, changed ? "changed" : "not changed", hold->id);
    check_opt_out(&list);
    if (list.verdict.outcome == OUTCOME_IGNORED)
        list.verdict.outcome = OUTCOME_HELD;
    list.verdict.reason = "template-changed";
    /* An earlier process may have known the server's clock better, and noted a time that seems yet to come. */
    return checklist_end(&list, MIN(facts->memory->template_since, facts->now), "its pod template changed");
}
