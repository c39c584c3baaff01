/* endpoint.h: /metrics, /healthz and /readyz on MetricsListen. */
#pragma once

#include "member/member.h"

Endpoint *endpoint_new(const Fleet *fleet);
void endpoint_free(Endpoint *endpoint);
/* NULL is nowhere. If the new address cannot be had, it stays on the old one. */
int endpoint_listen(Endpoint *endpoint, const char *address, char **error);
