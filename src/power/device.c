#include "power/device.h"

#include <fnmatch.h>

#include "base/text.h"

const FenceConfig *fence_device(const Config *config, const char *cluster, const char *node) {
    const FenceConfig *best = NULL;
    ARRAY_FOREACH(device, config->fences, config->n_fences) {
        if (!config_names_cluster(device->clusters, cluster) || fnmatch(device->name, node, 0) != 0)
            continue;
        if (streq(device->name, node))
            return device;
        if (!best || strlen(device->name) > strlen(best->name))
            best = device;
    }
    return best;
}

char *fence_expand(const char *option, const char *node) {
    Buffer text = { 0 };
    for (const char *mark; (mark = strstr(option, "%n")); option = mark + 2)
        buffer_printf(&text, "%.*s%s", (int)(mark - option), option, node);
    buffer_add_text(&text, option);
    return buffer_take(&text);
}

char *fence_address(const FenceConfig *device, const char *node) {
    Buffer address = { 0 };
    buffer_add_text(&address, device->agent);
    STRV_FOREACH(option, device->options) {
        CLEANUP_FREE char *line = fence_expand(*option, node);
        buffer_printf(&address, "\n%s", line);
    }
    return buffer_take(&address);
}
