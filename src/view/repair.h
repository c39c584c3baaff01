/* repair.h: how far a node's repair has come. That is kept on the Node, so any host can go on with it.
 * Others can write there too, so judge/repair_copy.h says whether to believe it. */
#pragma once

#include "base/atom.h"
#include "base/clock.h"
#include "model/kind.h"

#define REPAIR_KEY "reapd/repair"   /* a Repair, as JSON */
#define REPAIRS_KEY "reapd/repairs" /* the recent ones: "TIME REASON, TIME REASON" */

typedef enum RepairStep {
    REPAIR_NONE,
    REPAIR_REQUESTED, /* by reapctl repair */
    REPAIR_DRAINING,
    REPAIR_REBOOTING, /* by RebootCommand */
    /* These two are written before the power goes, so the machine may be on or off. */
    REPAIR_POWER_CYCLING,
    REPAIR_FENCING,
    REPAIR_OFF,      /* and tainted */
    REPAIR_LEFT_OFF, /* the same, but it is not reapd's to power on */
    REPAIR_BOOTING,
    REPAIR_QUARANTINED,
} RepairStep;

typedef struct Repair {
    RepairStep step;
    Usec began, since; /* the repair, and its step; on the server's clock */
    Atom rule, reason;
    Atom by;      /* who ordered it, or NULL */
    Atom boot_id; /* from before the reboot */
    Mask allow;   /* the guards that the order lifted */
    bool drains;
    bool cordoned; /* by this repair */
    bool found_off;
    bool powered_on; /* since it was tainted */
} Repair;

/* Its machine may go down at any moment, or is down, whatever its Ready condition still says. */
static inline bool repair_takes_down(const Repair *repair) {
    return repair->step && repair->step <= REPAIR_FENCING;
}

/* It has cut the machine's power, or may have, and has not given it back. */
static inline bool repair_may_have_left_off(const Repair *repair) {
    return repair->step >= REPAIR_POWER_CYCLING && repair->step <= REPAIR_OFF && !repair->found_off;
}

const char *repair_step_name(unsigned step);
/* TEXT may be NULL. What cannot be read counts as a quarantine, so that a person decides. */
Repair repair_parse(const char *text);
char *repair_format(const Repair *repair);
void repair_done(const Repair *repair); /* for what repair_parse gave */

/* The entries of REPAIRS_KEY, which may be NULL, that began after SINCE. */
char **repairs_since(const char *entries, Usec since);
