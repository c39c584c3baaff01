/* proxy.h: HTTPS_PROXY, HTTP_PROXY and NO_PROXY, read as kubectl reads them. libcurl's own reading differs: it
 * sends loopback to the proxy, and knows address ranges only from 7.86. */
#pragma once

#include <stdbool.h>

/* NULL for a direct connection. An IPv6 HOST may be in brackets. */
const char *proxy_from_environment(bool tls, const char *host, const char *port);
