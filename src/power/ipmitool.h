/* ipmitool.h: keeps a BMC's secrets off ipmitool's command line, which every user of the host can read.
 * The IPMI agents would put them there. So they get none, and run this very program as their ipmitool. It finds the
 * secrets in its environment, and runs the real ipmitool with the flags that make it look there. */
#pragma once

#include "config/config.h"

/* For an agent that runs ipmitool: the option that makes it run the program SELF, and the first of its ENVIRONMENT.
 * For any other, NULL. */
char *ipmitool_divert(const FenceConfig *device, const char *self, char ***environment);
/* Whether the option is one that such an agent must not get. What ipmitool needs of it goes into ENVIRONMENT. */
bool ipmitool_take_option(char ***environment, const char *key, const char *value);

/* For the start of main. It returns unless an agent has run this program as its ipmitool. */
void ipmitool_run_if_asked(char **argv);
