#include "prometheus/usage.h"

#include "base/text.h"

void node_usage_done(NodeUsage *usage) {
    free(usage->error);
    strv_free(usage->used);
    *usage = (NodeUsage){ 0 };
}

bool node_usage_decides(const NodeUsage *usage, const char *node) {
    return usage && (usage->awaited || usage->error || usage->unbroken || strv_contains(usage->used, node));
}
