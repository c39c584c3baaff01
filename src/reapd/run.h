/* run.h: the life of the process, from a valid configuration to its exit status. */
#pragma once

#include "fleet/fleet.h"

int run(Config *config, FleetOptions options); /* takes CONFIG over */
