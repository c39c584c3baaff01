/* patterns.h: tells agents and their options apart, by the extended patterns of fnmatch(3). */
#pragma once

#include "config/config.h"

bool pattern_matches(const char *pattern, const char *text);
/* Whether its agent matches AGENT, or one of its options, as KEY=VALUE, matches OPTION. */
bool device_matches(const FenceConfig *device, const char *agent, const char *option);
