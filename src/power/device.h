/* device.h: which [Fence] section, and so which machine, belongs to a node. */
#pragma once

#include "config/config.h"

/* The [Fence] sections of a node, by Level, and then NULL; or NULL if it has none. Free only the list.
 * Of those without Nodes it has the one with its name, else the longest glob that matches. */
const FenceConfig **fence_devices(const Config *config, const char *cluster, const char *node);
#define DEVICE_FOREACH(device, list) for (const FenceConfig *const *device = (list); (device) && *(device); (device)++)
const FenceConfig *fence_device(const Config *config, const char *cluster, const char *node); /* the first, or NULL */
/* One of the devices of NODE that is also one of OTHER's, or NULL. */
const FenceConfig *fence_shared_device(const Config *config, const char *cluster, const char *node,
                                       const char *other_cluster, const char *other);
/* Equal for two nodes if their agents would switch the same machine. It may hold secrets. */
char *fence_address(const FenceConfig *device, const char *node);

char *fence_expand(const char *option, const char *node); /* puts NODE in the place of each %n */
/* Whether its agent matches AGENT, or one of its options, as KEY=VALUE, matches OPTION. */
bool device_matches(const FenceConfig *device, const char *agent, const char *option);
