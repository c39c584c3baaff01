/* device.h: which [Fence] section, and so which machine, belongs to a node. */
#pragma once

#include "config/config.h"

/* The [Fence] section for a node: the one with its name, else the longest glob that matches; or NULL. */
const FenceConfig *fence_device(const Config *config, const char *cluster, const char *node);
/* Equal for two nodes if their agents would switch the same machine. It may hold secrets. */
char *fence_address(const FenceConfig *device, const char *node);

char *fence_expand(const char *option, const char *node); /* puts NODE in the place of each %n */
