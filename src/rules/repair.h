/* repair.h: the rule [Repair]. repair.c says when a repair begins, and repair_steps.c how it goes on. */
#pragma once

#include "rules/checklist.h"
#include "track/sickness.h"

/* The names of the Steps that only a repair takes. */
#define STEP_MARK_FENCE "mark-fence"
#define STEP_MARK_POWER_CYCLE "mark-power-cycle"
#define STEP_MARK_REBOOT "mark-reboot"
#define STEP_REBOOT_COMMAND "reboot-command"
#define STEP_TAINT_REBOOTED "taint-rebooted"
#define STEP_POWER_ON_REPAIRED "power-on-repaired"
#define STEP_END_REPAIR "end-repair"

Verdict rule_repair(const Facts *facts, const Policy *policy, Checks *checks);
Verdict rule_repair_step(const Facts *facts, const Policy *policy, Checks *checks); /* for a node under repair */
/* For a pod whose node a repair has tainted. */
Verdict rule_pod_on_off_node(const Facts *facts, const Policy *policy, Checks *checks);
/* A guard or a check must not keep a machine off: true if one stopped VERDICT, which now powers it on instead. */
bool repair_turns_back(const Facts *facts, Verdict *verdict);
/* Turns a step that takes something away into a power-on or a quarantine. */
void repair_lacks_rule(const Facts *facts, Verdict *verdict);
/* For an annotation that reapd did not write: withholds all but the end of a repair whose node is healthy. */
void repair_is_unknown(const Facts *facts, Verdict *verdict);
/* Where a pause, a dry run or reapd/ignore keeps a machine off, makes VERDICT one whose record says so. */
void repair_tell_if_off(const Facts *facts, Verdict *verdict);

bool repair_cut_power(const Facts *facts); /* or may have; so it is reapd's to power on */
bool pod_awaits_eviction(const Pod *pod);
/* Why a drain must leave the pod where it is, or NULL. */
char *drain_obstacle(const Facts *facts, const Policy *policy, const Pod *pod);

/* Shared by the two files. */
bool kubelet_is_silent(const Facts *facts);
const Pod *find_stranded_pod(const Facts *facts);
/* Ends LIST with the fence of a silent node. At once, if its wait is OVER. */
Verdict fence_when_silent(Checklist *list, bool over);
