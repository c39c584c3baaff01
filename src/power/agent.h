/* agent.h: a node's power, through the standard fence agents. An agent runs without a shell or arguments, gets its
 * options and password on standard input, and is killed at its Timeout. No secret comes back in what it said. */
#pragma once

#include "power/device.h"

typedef enum Power {
    POWER_UNKNOWN,
    POWER_ON,
    POWER_OFF,
} Power;

const char *power_name(Power power);

typedef struct Agent Agent;

/* Runs from the loop, after the agent was freed. POWER is known only from a reading without ERROR. */
typedef void (*AgentDone)(void *userdata, Power power, const char *error);

/* DEVICE is needed only during these calls. */
Agent *agent_read(const FenceConfig *device, const char *node, AgentDone done, void *userdata);
Agent *agent_switch(const FenceConfig *device, const char *node, Power wanted, AgentDone done, void *userdata);
void agent_cancel(Agent *agent); /* takes NULL; kills it, and calls nothing back */
