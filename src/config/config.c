#include "config/config.h"

#include <errno.h>
#include <openssl/evp.h>

#include "base/file.h"
#include "base/text.h"
#include "config/draft.h"

#define DIGEST_BYTES_SHOWN 8

const char *config_path(const char *flag) {
    return or_else(flag, or_else(getenv("REAPD_CONFIG"), SYSCONFDIR "/reapd/reapd.conf"));
}

char *config_canonical_path(const char *path) {
    CLEANUP_FREE char *absolute = path_absolute(path), *directory = path_beside(absolute, ".");
    CLEANUP_FREE char *real = realpath(directory, NULL);
    return real ? xasprintf("%s/%s", real, basename(absolute)) : MOVE(absolute);
}

static int compare_sections(const void *a, const void *b) {
    const Section *first = *(Section *const *)a, *second = *(Section *const *)b;
    int order = strcmp(or_else(strchr(first->title, ' '), ""), or_else(strchr(second->title, ' '), ""));
    return order != 0 ? order : (int)first->type - (int)second->type;
}

/* Leaves the draft's sections empty. */
static Config *config_from_draft(Draft *draft, const char *path) {
    Config *config = NEW(Config);

    config->path = xstrdup(path);
    config->warnings = MOVE(draft->warnings);
    config->places = json_new_object();
    qsort(draft->sections, draft->n_sections, sizeof(Section *), compare_sections);
    ARRAY_FOREACH(section, draft->sections, draft->n_sections) {
        Fields *fields = &(*section)->fields;
        json_set(config->places, (*section)->title, json_object_get((*section)->places));
        switch ((*section)->type) {
        case SECTION_DAEMON:
            config->daemon = fields->daemon;
            break;
        case SECTION_CLUSTER:
            *APPEND(config->clusters, config->n_clusters) = fields->cluster;
            break;
        case SECTION_FENCE:
            *APPEND(config->fences, config->n_fences) = fields->fence;
            break;
        case SECTION_NOTIFY:
            *APPEND(config->notifies, config->n_notifies) = fields->notify;
            break;
        default:
            *APPEND(config->policies, config->n_policies) = fields->policy;
        }
        memset(fields, 0, sizeof *fields);
    }
    return config;
}

static int load(Draft *draft, const char *given, bool daemon_only, const char *planned, Config **ret, char **error) {
    CLEANUP_FREE char *path = path_absolute(given);
    char **clusters = &draft_section(draft, SECTION_DAEMON, NULL, path)->fields.daemon.cluster_directory;
    CLEANUP_FREE char *preset = *clusters;
    *clusters = path_beside(path, preset);

    int r = draft_read(draft, path, daemon_only, error);
    if (r == 0 && !daemon_only && *clusters)
        r = draft_add_clusters(draft, *clusters, error);
    ClusterConfig *cluster = planned ? &draft_section(draft, SECTION_CLUSTER, planned, path)->fields.cluster : NULL;
    if (cluster && !cluster->kubeconfig && *clusters)
        cluster->kubeconfig = cluster_file(*clusters, planned);
    if (r == 0 && !daemon_only)
        r = draft_review(draft, error);
    if (r == 0 && !draft->errors)
        *ret = config_from_draft(draft, path);
    return r;
}

int config_load(const char *path, Config **ret, char **error) {
    return config_load_with_cluster(path, NULL, ret, error);
}

int config_load_with_cluster(const char *path, const char *name, Config **ret, char **error) {
    CLEANUP(draft_done) Draft draft = { 0 };
    return load(&draft, path, false, name, ret, error);
}

int config_load_daemon(const char *path, Config **ret, char **error) {
    CLEANUP(draft_done) Draft draft = { 0 };
    return load(&draft, path, true, NULL, ret, error);
}

int config_check(const char *path, const char *extra, const char *name, Config **ret, char ***ret_errors) {
    CLEANUP(draft_done) Draft draft = { .collects = true, .extra = extra, .extra_name = name };
    CLEANUP_FREE char *error = NULL;
    if (load(&draft, path, false, NULL, ret, &error) < 0)
        strv_add(&draft.errors, error);
    *ret_errors = MOVE(draft.errors);
    return *ret_errors ? -EINVAL : 0;
}

void config_free(Config *config) {
    if (!config)
        return;

    fields_done(SECTION_DAEMON, &config->daemon);
    ARRAY_FOREACH(cluster, config->clusters, config->n_clusters)
        fields_done(SECTION_CLUSTER, cluster);
    ARRAY_FOREACH(policy, config->policies, config->n_policies)
        policy_done(policy);
    ARRAY_FOREACH(fence, config->fences, config->n_fences)
        fields_done(SECTION_FENCE, fence);
    ARRAY_FOREACH(notify, config->notifies, config->n_notifies)
        fields_done(SECTION_NOTIFY, notify);
    free(config->clusters);
    free(config->policies);
    free(config->fences);
    free(config->notifies);
    strv_free(config->warnings);
    json_object_put(config->places);
    free(config->path);
    free(config);
}

static void replace_by_digest(char **secret) {
    unsigned char digest[EVP_MAX_MD_SIZE] = { 0 };
    must(EVP_Digest(*secret, strlen(*secret), digest, NULL, EVP_sha256(), NULL) ? digest : NULL);

    text_set(secret, "sha256:");
    for (size_t i = 0; i < DIGEST_BYTES_SHOWN; i++)
        text_setf(secret, "%s%02x", *secret, digest[i]);
}

/* Takes VALUE over. */
typedef void Describe(const Config *config, json_object *out, const char *title, const Setting *setting, char *value);

static void describe_section(const Config *config, json_object *out, Describe *describe, SectionType type,
                             const void *fields) {
    const char *name = type == SECTION_DAEMON ? "" : *(char *const *)fields;
    CLEANUP_FREE char *title = xasprintf("%s%s%s", section_type_name(type), *name ? " " : "", name);
    for (const Setting *setting = NULL; (setting = setting_next(type, setting));)
        describe(config, out, title, setting, setting_format(setting, fields));
}

static json_object *describe_all(const Config *config, json_object *out, Describe *describe) {
    describe_section(config, out, describe, SECTION_DAEMON, &config->daemon);
    ARRAY_FOREACH(cluster, config->clusters, config->n_clusters)
        describe_section(config, out, describe, SECTION_CLUSTER, cluster);
    ARRAY_FOREACH(policy, config->policies, config->n_policies)
        describe_section(config, out, describe, policy_section(policy->type), policy);
    ARRAY_FOREACH(fence, config->fences, config->n_fences)
        describe_section(config, out, describe, SECTION_FENCE, fence);
    ARRAY_FOREACH(notify, config->notifies, config->n_notifies)
        describe_section(config, out, describe, SECTION_NOTIFY, notify);
    return out;
}

static void add_member(UNUSED const Config *config, json_object *out, const char *title, const Setting *setting,
                       char *value) {
    CLEANUP_FREE char *key = xasprintf("%s.%s", title, setting->key);
    if (setting->secret && *value)
        replace_by_digest(&value);
    json_set_string(out, key, value);
    free(value);
}

json_object *config_describe(const Config *config) {
    return describe_all(config, json_new_object(), add_member);
}

static void add_entry(const Config *config, json_object *out, const char *title, const Setting *setting, char *value) {
    const char *place = json_get_string(json_get_object(config->places, title), setting->key);
    const char *colon = place ? strrchr(place, ':') : NULL;
    CLEANUP_FREE char *file = colon ? xstrndup(place, (size_t)(colon - place)) : NULL;
    bool secret = setting->secret && *value;

    json_object *entry = json_append(out, json_new_object());
    json_set_string(entry, "section", title);
    json_set_string(entry, "key", setting->key);
    json_set_string(entry, "value", secret ? NULL : value);
    json_set_bool(entry, "secret", secret);
    json_set_string(entry, "file", file);
    json_set_count(entry, "line", colon ? strtol(colon + 1, NULL, 10) : -1);
    free(value);
}

json_object *config_list(const Config *config) {
    return describe_all(config, json_new_array(), add_entry);
}

const ClusterConfig *config_find_cluster(const Config *config, const char *name) {
    ARRAY_FOREACH(cluster, config->clusters, config->n_clusters)
        if (streq(cluster->name, name))
            return cluster;
    return NULL;
}
