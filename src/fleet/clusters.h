/* clusters.h: the life of one cluster in the fleet. Private to this module. */
#pragma once

#include "fleet/fleet.h"

int member_new(Fleet *fleet, const ClusterConfig *config, Cluster **ret);
void member_free(Cluster *cluster);

/* Whether CONFIG names the same connection, so that the view can stay. */
bool member_fits(const Cluster *cluster, const ClusterConfig *config);
/* Takes up CONFIG and the fleet's present settings. */
void member_configure(Cluster *cluster, const ClusterConfig *config);

void member_stop(Cluster *cluster);
bool member_idle(const Cluster *cluster);

/* changes.c: records how the fleet's settings differ from those last used. */
void fleet_record_settings(Fleet *fleet, const char *actor);
