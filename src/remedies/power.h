/* power.h: the steps that fencing and powering on share. Private to this module.
 *
 *   status -> read anew -> plan -> intent on disk -> off or on -> status -> outcome
 *
 * Since every action starts with a status reading, one that was interrupted is simply taken up from the top.
 * To power off, the levels of a node's devices are tried from the first until one works. To power on, all are gone
 * through from the last, since a PDU feeds the BMC. */
#pragma once

#include "remedies/remedy.h"

const FenceConfig *power_device(const Action *action); /* NULL if its node has none */
char *power_lacks_device(const Action *action);        /* the refusal for that, or NULL */

/* What a reading of the last few seconds said. */
Power power_known(const Action *action);
bool power_is_on(const Action *action, const Object *object); /* for Step.landed: at every level */
/* For Step.intercept: false if the power is known. Otherwise it is read, or the action fails. */
bool power_await(Action *action);
/* For Step.send: switches, and succeeds only if the agent does and a separate reading agrees. `off` is sent
 * whatever the first reading said. */
void power_switch(Action *action);
/* For Step.may_have_landed: an agent may have been told to switch, and no reading since says that it has not. */
bool power_may_have_switched(const Action *action);
