#include "power/device.h"

#include <fnmatch.h>

#include "base/text.h"

static const FenceConfig *named_device(const Config *config, const char *cluster, const char *node) {
    const FenceConfig *best = NULL;
    ARRAY_FOREACH(device, config->fences, config->n_fences) {
        if (device->nodes || !config_names_cluster(device->clusters, cluster) || fnmatch(device->name, node, 0) != 0)
            continue;
        if (streq(device->name, node))
            return device;
        if (!best || strlen(device->name) > strlen(best->name))
            best = device;
    }
    return best;
}

static int compare_levels(const void *a, const void *b) {
    const FenceConfig *first = *(const FenceConfig *const *)a, *second = *(const FenceConfig *const *)b;
    return first->level != second->level ? (int)(first->level - second->level) : strcmp(first->name, second->name);
}

const FenceConfig **fence_devices(const Config *config, const char *cluster, const char *node) {
    const FenceConfig *named = named_device(config, cluster, node), **list = NULL;
    size_t count = 0;
    ARRAY_FOREACH(device, config->fences, config->n_fences)
        if (device == named || (device->nodes && config_names_cluster(device->nodes, node) &&
                                config_names_cluster(device->clusters, cluster)))
            *APPEND(list, count) = device;
    if (!list)
        return NULL;
    qsort((void *)list, count, sizeof(FenceConfig *), compare_levels);
    *APPEND(list, count) = NULL;
    return list;
}

const FenceConfig *fence_device(const Config *config, const char *cluster, const char *node) {
    CLEANUP_FREE const FenceConfig **devices = fence_devices(config, cluster, node);
    return devices ? *devices : NULL;
}

const FenceConfig *fence_shared_device(const Config *config, const char *cluster, const char *node,
                                       const char *other_cluster, const char *other) {
    CLEANUP_FREE const FenceConfig **ours = fence_devices(config, cluster, node);
    CLEANUP_FREE const FenceConfig **theirs = fence_devices(config, other_cluster, other);
    DEVICE_FOREACH(device, ours) {
        CLEANUP_FREE char *address = fence_address(*device, node);
        DEVICE_FOREACH(candidate, theirs) {
            CLEANUP_FREE char *its = fence_address(*candidate, other);
            if (streq(address, its))
                return *device;
        }
    }
    return NULL;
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

bool device_matches(const FenceConfig *device, const char *agent, const char *option) {
    bool matches = pattern_matches(agent, device->agent);
    STRV_FOREACH(each, device->options)
        matches |= pattern_matches(option, *each);
    return matches;
}
