#include "config/settings.h"

#include <assert.h>
#include <errno.h>
#include <fnmatch.h>

#include "base/text.h"
#include "config/form.h"
#include "config/spelling.h"

static const struct {
    const char *name;
    size_t size;
} sections[SECTION_COUNT] = {
    [SECTION_DAEMON] = { "Daemon", sizeof(DaemonConfig) },  [SECTION_CLUSTER] = { "Cluster", sizeof(ClusterConfig) },
    [SECTION_CRASH_LOOP] = { "CrashLoop", sizeof(Policy) }, [SECTION_STUCK_PODS] = { "StuckPods", sizeof(Policy) },
    [SECTION_NODES] = { "Nodes", sizeof(Policy) },          [SECTION_FENCE] = { "Fence", sizeof(FenceConfig) },
    [SECTION_REPAIR] = { "Repair", sizeof(Policy) },        [SECTION_NOTIFY] = { "Notify", sizeof(NotifyConfig) },
};

static_assert(SECTION_REPAIR - SECTION_CRASH_LOOP == POLICY_REPAIR, "rule sections follow the order of PolicyType");
static_assert(offsetof(ClusterConfig, name) + offsetof(Policy, name) + offsetof(FenceConfig, name) +
                      offsetof(NotifyConfig, name) ==
                  0,
              "a named section starts with its name");

const char *section_type_name(SectionType type) {
    return sections[type].name;
}

SectionType policy_section(PolicyType type) {
    return SECTION_CRASH_LOOP + (SectionType)type;
}

const char *policy_type_name(PolicyType type) {
    return section_type_name(policy_section(type));
}

static const Setting *lookup(SectionType type, const char *key) {
    for (const Setting *setting = NULL; (setting = setting_next(type, setting));)
        if (same_word(key, setting->key))
            return setting;
    return NULL;
}

static char *key_advice(SectionType type, const char *key) {
    CLEANUP_STRV char **keys = NULL, **homes = NULL;

    for (SectionType other = 0; other < SECTION_COUNT; other++)
        if (lookup(other, key))
            strv_add(&homes, section_type_name(other));
    for (const Setting *setting = NULL; (setting = setting_next(type, setting));)
        strv_add(&keys, setting->key);
    const char *nearest = nearest_key(key, keys);
    if (!homes)
        return nearest ? xasprintf("did you mean %s?", nearest) : xstrdup("reapd.conf(5) lists its keys");

    CLEANUP_FREE char *list = strv_join(homes, "] or [");
    return xasprintf("it belongs in [%s]", list);
}

const Setting *setting_find(SectionType type, const char *key, char **error) {
    const Setting *setting = lookup(type, key);
    if (setting)
        return setting;

    /* What stands before the = of a stray line may be part of a secret. */
    CLEANUP_FREE char *advice = key_advice(type, key);
    CLEANUP_FREE char *shown = strlen(key) <= 40 ? text_printable(key) : xstrdup("of that name");
    fail(error, -ENOENT, "[%s] has no key %s; %s", section_type_name(type), shown, advice);
    return NULL;
}

int setting_parse(const Setting *setting, void *fields, const char *text, char **error) {
    /* A webhook's URL under the wrong key is as secret as under the right one. */
    bool takes_url = setting->form == form_url || setting->form == form_base_url || setting->secret;
    bool is_url = strstr(text, "://");
    bool is_path = setting->type == VALUE_PATH || setting->type == VALUE_PROGRAM;
    CLEANUP_FREE char *cause = NULL;

    int r = is_url && is_path ? -EINVAL : value_parse(setting, text, (char *)fields + setting->offset, &cause);
    if (r == 0)
        return 0;
    if (is_url && !takes_url)
        return fail(error, r, "%s does not take a URL", setting->key);

    CLEANUP_FREE char *printable = text_printable(cause);
    return fail(error, r, "%s%s%s", setting->key, *printable == '"' ? "=" : ": ", printable);
}

char *setting_format(const Setting *setting, const void *fields) {
    return value_format(setting, (const char *)fields + setting->offset);
}

bool section_is_rule(SectionType type) {
    return type >= SECTION_CRASH_LOOP && type <= SECTION_REPAIR;
}

void fields_init(SectionType type, void *fields, const char *name) {
    memset(fields, 0, sections[type].size);
    if (type != SECTION_DAEMON)
        *(char **)fields = xstrdup(name);
    if (section_is_rule(type))
        ((Policy *)fields)->type = (PolicyType)(type - SECTION_CRASH_LOOP);

    for (const Setting *setting = NULL; (setting = setting_next(type, setting));)
        if (setting->preset_mask)
            *(Mask *)(void *)((char *)fields + setting->offset) = setting->preset_mask();
        else if (setting->preset && setting_parse(setting, fields, setting->preset, NULL) < 0)
            abort();
}

void fields_done(SectionType type, void *fields) {
    for (const Setting *setting = NULL; (setting = setting_next(type, setting));)
        value_clear(setting, (char *)fields + setting->offset);

    if (type != SECTION_DAEMON)
        freep(fields);
    if (section_is_rule(type))
        free(((Policy *)fields)->object_uid);
    memset(fields, 0, sections[type].size);
}

void policy_init(Policy *policy, PolicyType type, const char *name) {
    fields_init(policy_section(type), policy, name);
}

int policy_set(Policy *policy, const char *key, const char *value, char **error) {
    const Setting *setting = setting_find(policy_section(policy->type), key, error);
    return setting ? setting_parse(setting, policy, value, error) : -ENOENT;
}

void policy_done(Policy *policy) {
    fields_done(policy_section(policy->type), policy);
}

bool config_names_cluster(char *const *patterns, const char *cluster) {
    STRV_FOREACH(pattern, patterns)
        if (fnmatch(*pattern, or_else(cluster, ""), 0) == 0)
            return true;
    return !patterns;
}
