/* lease_reader.h: a host without LeaderElect never takes the Lease, but reads it before each automatic write, and does
 * not act while another host holds it. */
#pragma once

#include "member/member.h"

/* Each gives NULL with LeaderElect, and lends its text. */
const char *lease_reader_holder(const Cluster *cluster); /* another host, whose Lease has not run out */
const char *lease_reader_error(const Cluster *cluster);  /* why a write could not be checked */
