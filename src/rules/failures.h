/* failures.h: what one policy makes of a workload's pods. */
#pragma once

#include "rules/rules.h"

Usec min_failing(const CrashLoopSettings *settings);
const char *watched_wait(const CrashLoopSettings *settings, const Pod *pod, const Container *container, Usec now);
const char *watched_exit(const CrashLoopSettings *settings, const Container *container, Usec now);
Usec exit_window_end(const CrashLoopSettings *settings, const Container *container);
/* What is amiss with a workload none of whose pods is failing, or NULL. */
char *describe_left_alone(const Facts *facts, const CrashLoopSettings *settings);
/* Why a pod that is not failing has been unable to run for so long that it is not about to serve; or NULL. */
const char *lasting_obstacle(const CrashLoopSettings *settings, const Replica *replica, Usec now);
