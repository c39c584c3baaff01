/* metrics.h: the fleet's counters and gauges, as they are at this instant. */
#pragma once

#include "member/member.h"

char *fleet_metrics(const Fleet *fleet); /* in Prometheus's text format */
