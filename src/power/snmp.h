/* snmp.h: keeps a device's community and passphrases off the command lines of snmpget, snmpset and snmpwalk.
 * The SNMP agents would put them there. So they get the names of variables instead, and run this very program in place
 * of each tool. It finds the secrets in its environment, and gives them to the real tool in a snmp.conf in memory. */
#pragma once

#include "config/config.h"

/* The options, a line each, that make the agent run the program SELF. NULL if it is no SNMP agent. */
char *snmp_divert(const FenceConfig *device, const char *self);
/* The value that such an agent gets for an option. A secret goes into ENVIRONMENT. */
char *snmp_option(char ***environment, const char *self, const char *key, const char *value);

/* For the start of main. It returns unless an agent has run this program as one of its tools. */
void snmp_run_if_asked(char **argv);
