/* weekly.h: the summary that Report=weekly sends. */
#pragma once

#include "config/config.h"
#include "store/store.h"

/* NULL unless a Monday morning has come since the channel's last one, which it then notes. */
json_object *weekly_notice(Store *store, const Config *config, const NotifyConfig *notify, Usec now);
