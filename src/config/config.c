#include "config/config.h"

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
    qsort(draft->sections, draft->n_sections, sizeof(Section *), compare_sections);
    ARRAY_FOREACH(section, draft->sections, draft->n_sections) {
        Fields *fields = &(*section)->fields;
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

static int load(const char *given, bool daemon_only, const char *planned, Config **ret, char **error) {
    CLEANUP_FREE char *path = path_absolute(given);
    CLEANUP(draft_done) Draft draft = { 0 };
    char **clusters = &draft_section(&draft, SECTION_DAEMON, NULL, path)->fields.daemon.cluster_directory;
    CLEANUP_FREE char *preset = *clusters;
    *clusters = path_beside(path, preset);

    int r = draft_read(&draft, path, daemon_only, error);
    if (r == 0 && !daemon_only && *clusters)
        r = draft_add_clusters(&draft, *clusters, error);
    ClusterConfig *cluster = planned ? &draft_section(&draft, SECTION_CLUSTER, planned, path)->fields.cluster : NULL;
    if (cluster && !cluster->kubeconfig && *clusters)
        cluster->kubeconfig = cluster_file(*clusters, planned);
    if (r == 0 && !daemon_only)
        r = draft_review(&draft, error);
    if (r < 0)
        return r;
    *ret = config_from_draft(&draft, path);
    return 0;
}

int config_load(const char *path, Config **ret, char **error) {
    return load(path, false, NULL, ret, error);
}

int config_load_with_cluster(const char *path, const char *name, Config **ret, char **error) {
    return load(path, false, name, ret, error);
}

int config_load_daemon(const char *path, Config **ret, char **error) {
    return load(path, true, NULL, ret, error);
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

static void describe(json_object *out, SectionType type, const char *name, const void *fields) {
    for (const Setting *setting = NULL; (setting = setting_next(type, setting));) {
        CLEANUP_FREE char *key = xasprintf("%s%s%s.%s", section_type_name(type), *name ? " " : "", name, setting->key);
        CLEANUP_FREE char *value = setting_format(setting, fields);
        if (setting->secret && *value)
            replace_by_digest(&value);
        json_set_string(out, key, value);
    }
}

json_object *config_describe(const Config *config) {
    json_object *out = json_new_object();

    describe(out, SECTION_DAEMON, "", &config->daemon);
    ARRAY_FOREACH(cluster, config->clusters, config->n_clusters)
        describe(out, SECTION_CLUSTER, cluster->name, cluster);
    ARRAY_FOREACH(policy, config->policies, config->n_policies)
        describe(out, policy_section(policy->type), policy->name, policy);
    ARRAY_FOREACH(fence, config->fences, config->n_fences)
        describe(out, SECTION_FENCE, fence->name, fence);
    ARRAY_FOREACH(notify, config->notifies, config->n_notifies)
        describe(out, SECTION_NOTIFY, notify->name, notify);
    return out;
}

const ClusterConfig *config_find_cluster(const Config *config, const char *name) {
    ARRAY_FOREACH(cluster, config->clusters, config->n_clusters)
        if (streq(cluster->name, name))
            return cluster;
    return NULL;
}
