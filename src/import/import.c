#include "import/import.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/yaml.h"
#include "config/form.h"
#include "import/original.h"

/* The values that say how an original's pod runs. */
#define POD_VALUES                                                                                                     \
    "affinity automountServiceAccountToken fullnameOverride image imagePullSecrets metrics nameOverride "              \
    "networkPolicy nodeSelector podAnnotations podDisruptionBudget podLabels podSecurityContext priorityClassName "    \
    "rbac resources revisionHistoryLimit securityContext serviceAccount tolerations topologySpreadConstraints"

static bool looks_like_yaml(const char *text) {
    while (*(text += strspn(text, WHITESPACE)) == '#')
        text += strcspn(text, "\n");

    const char *key_end = text + strspn(text, ALPHANUMERIC " \"'._-");
    return (*text && strchr("{[%", *text)) || startswith(text, "---") || startswith(text, "- ") ||
           (*key_end == ':' && strchr(WHITESPACE, key_end[1])) || startswith(key_end, ":\u00a0");
}

/* What "helm get values" prints for a release that has only the chart's defaults. */
static bool is_empty_release(const char *text) {
    return streq(or_else(startswith(text, "USER-SUPPLIED VALUES:\n"), text), "null\n");
}

static int read_file(Inputs *inputs, const char *path, char **error) {
    CLEANUP_FREE char *text = NULL;
    const char *name = streq(path, "-") ? "standard input" : path;

    /* Not /dev/stdin, which cannot be opened if it is a socket or another user's pipe. */
    int r = streq(path, "-") ? file_read_descriptor(STDIN_FILENO, name, YAML_SIZE_LIMIT, &text, error)
                             : file_read_text(path, YAML_SIZE_LIMIT, &text, error);
    if (r < 0)
        return r;
    if (is_empty_release(text))
        text_set(&text, "{}");
    return looks_like_yaml(text) ? read_manifests(inputs, text, name, error) : read_shell(inputs, text, name, error);
}

static void note_leftovers(Conversion *conversion) {
    CLEANUP_STRV char **about_pod = NULL;

    ARRAY_FOREACH(item, conversion->source->items, conversion->source->n_items) {
        const Option *option = option_of(conversion->original, item);
        CLEANUP_FREE char *group = xstrndup(item->name, strcspn(item->name, ".["));
        if (option && option->remark)
            note(conversion, "%s is not carried over: %s.", item->name, option->remark);
        else if (!option && !word_in(group, POD_VALUES))
            note(conversion, "%s: %s is not carried over: %s has no such setting.", item->place, item->name,
                 conversion->original->name);
        else if (!option && !strv_contains(about_pod, group))
            strv_add(&about_pod, group);
    }

    CLEANUP_FREE char *list = strv_join(about_pod, ", ");
    if (about_pod)
        note(conversion, "reapd runs outside the cluster, so the values for the pod are not carried over: %s.", list);
}

static void note_unread(Conversion *conversion, char *const *files) {
    STRV_FOREACH(name, conversion->source->unread) {
        bool was_given = false;
        STRV_FOREACH(file, files)
            was_given = was_given || streq(basename(*file), basename(*name));
        if (was_given)
            continue;
        note(conversion, "More settings are in %s, which was not among the files.", *name);
        conversion->in_doubt = true;
    }
}

static void convert_source(Conversion *conversion, const Original *original, const Source *source, char *const *files) {
    size_t first = conversion->draft.n_sections;

    conversion->original = original;
    conversion->source = source;
    conversion->in_doubt = false;
    note_unread(conversion, files);
    original->convert(conversion);
    note_leftovers(conversion);

    for (size_t i = first; conversion->in_doubt && i < conversion->draft.n_sections; i++) {
        Section *section = conversion->draft.sections[i];
        if (section_is_rule(section->type)) {
            put(conversion, section, "DryRun", "yes", NULL);
            note(conversion, "[%s] is a dry run, since some of its settings could not be read.", section->title);
        }
    }
}

static char *guard_list(Mask guards) {
    CLEANUP_STRV char **names = names_in(guard_name, guards);
    return strv_join(names, ", ");
}

static void note_guards(Conversion *conversion, PolicyType type) {
    static const struct {
        const char *subject;
        Mask liftable, firm;
    } rules[] = {
        [POLICY_CRASH_LOOP] = { "workloads", LIFTABLE_FOR_WORKLOADS,
                                BIT(GUARD_DELETES_VOLUMES) | BIT(GUARD_ORDERED_READY) | BIT(GUARD_MASS_FAILURE) },
        [POLICY_STUCK_PODS] = { "pods", LIFTABLE_FOR_PODS, BIT(GUARD_MIRROR_POD) },
        [POLICY_NODES] = { "nodes", LIFTABLE_FOR_NODES, BIT(GUARD_MASS_FAILURE) },
    };

    CLEANUP_FREE char *liftable = guard_list(rules[type].liftable);
    CLEANUP_FREE char *firm = guard_list(rules[type].firm | BIT(GUARD_STALE_VIEW) | BIT(GUARD_WRONG_CLUSTER));
    note(conversion,
         "Guards that the original lacked now protect %s: %s; and, unless Allow lifts them, %s. "
         "See reapd-guards(7).",
         rules[type].subject, firm, liftable);
}

/* An original acted on one cluster, and its live rules must not spread to a fleet. */
static void choose_cluster(Conversion *conversion, const ImportRequest *request, const Config *config,
                           const Source *nodes) {
    const Item *item = given(&(Conversion){ .original = &node_reaper, .source = nodes }, "CLUSTER_NAME");
    const char *own = item && !streq(item->value, "unknown") ? item->value : NULL;
    size_t n_clusters = config ? config->n_clusters : 0;
    CLEANUP_FREE char *cause = NULL;

    if (request->cluster)
        conversion->cluster = xstrdup(request->cluster);
    else if (own && (n_clusters == 0 || config_find_cluster(config, own)))
        conversion->cluster = xstrdup(own);
    else if (n_clusters == 1)
        conversion->cluster = xstrdup(config->clusters[0].name);
    else if (n_clusters > 1)
        refuse(conversion, NULL, "there are %zu clusters; say with --cluster which these settings are for", n_clusters);

    if (conversion->cluster && form_cluster_name(conversion->cluster, &cause) < 0)
        refuse(conversion, request->cluster ? NULL : item, "%s; choose another with --cluster", cause);
    else if (own && !streq(own, conversion->cluster))
        note(conversion, "%s is not carried over: messages use the name of the [Cluster].", item->name);
}

static void finish_cluster(Conversion *conversion, const Config *config) {
    Section *section = cluster_section(conversion);
    const ClusterConfig *known = config ? config_find_cluster(config, conversion->cluster) : NULL;
    CLEANUP_FREE char *file = cluster_file("clusters", conversion->cluster);
    CLEANUP_FREE char *path = known ? xstrdup(known->kubeconfig) : path_beside(conversion->config_path, file);

    put(conversion, section, "Kubeconfig", path, NULL);
    if (!known)
        note(conversion, "The cluster %s needs its kubeconfig at %s: reapctl enroll %s makes one.", conversion->cluster,
             path, conversion->cluster);
}

static void finish(Conversion *conversion, const Config *config) {
    Draft *draft = &conversion->draft;

    if (conversion->cluster)
        finish_cluster(conversion, config);
    else
        note(conversion, "The rules apply to every cluster that is added later. --cluster confines them to one.");

    ARRAY_FOREACH(each, draft->sections, draft->n_sections) {
        Section *section = *each;
        if (conversion->cluster && (section_is_rule(section->type) || section->type == SECTION_NOTIFY))
            put(conversion, section, "Clusters", conversion->cluster, NULL);
        if (section_is_rule(section->type))
            note_guards(conversion, section->fields.policy.type);
        if (section->type == SECTION_CLUSTER && section->fields.cluster.crash_loop_policies)
            note_guards(conversion, POLICY_CRASH_LOOP);
    }

    if (!conversion->error)
        draft_review(draft, &conversion->error);
    STRV_FOREACH(warning, draft->warnings)
        note(conversion, "%s.", *warning);
}

static void convert_all(Conversion *conversion, const ImportRequest *request, const Inputs *inputs) {
    CLEANUP(config_freep) Config *config = NULL;
    CLEANUP_FREE char *others = strv_join(inputs->other_kinds, ", ");
    Mask present = inputs->n_policies > 0 ? BIT(CRASHLOOP_OPERATOR) : 0;

    for (size_t i = 0; i < N_ORIGINALS; i++)
        if (inputs->merged[i].place)
            present |= BIT(i);
    if (!present && *others)
        refuse(conversion, NULL, "found no settings to import, only objects of these kinds: %s", others);
    else if (!present)
        refuse(conversion, NULL, "found no settings to import; for an original's defaults, name it with --from");
    conversion->has_policies = inputs->n_policies > 0;
    conversion->has_several_originals = __builtin_popcountll(present) > 1;

    /* Importing often comes before there is any configuration. */
    CLEANUP_FREE char *cause = NULL;
    int r = config_load(request->config_path, &config, &cause);
    if (r < 0 && (r != -ENOENT || access(request->config_path, F_OK) == 0))
        note(conversion,
             "The present configuration was not read, so check which of its clusters these rules would reach: %s.",
             cause);
    conversion->present = config;
    choose_cluster(conversion, request, config, &inputs->merged[NODE_REAPER]);

    ARRAY_FOREACH(policy, inputs->policies, inputs->n_policies)
        convert_policy(conversion, policy);
    for (size_t i = 0; i < N_ORIGINALS; i++)
        if (inputs->merged[i].place)
            convert_source(conversion, originals[i], &inputs->merged[i], request->files);
    if (*others)
        note(conversion, "Objects of these kinds are not carried over: %s.", others);
    finish(conversion, config);
    conversion->present = NULL;
}

static void conversion_done(Conversion *conversion) {
    draft_done(&conversion->draft);
    strv_free(conversion->notes);
    free(conversion->error);
    free(conversion->cluster);
}

int import_run(const ImportRequest *request, ImportResult *ret, char **error) {
    CLEANUP_FREE char *path = path_absolute(request->config_path);
    CLEANUP(conversion_done) Conversion conversion = { .config_path = path };
    CLEANUP(inputs_done) Inputs inputs = { 0 };

    int r = 0;
    STRV_FOREACH(file, request->files)
        if (r == 0)
            r = read_file(&inputs, *file, error);
    if (r < 0 || (r = sort_sources(&inputs, request->from, error)) < 0)
        return r;

    convert_all(&conversion, request, &inputs);
    CLEANUP_FREE char *text = conversion_text(&conversion);
    if (conversion.error)
        return fail(error, -EINVAL, "%s", conversion.error);
    *ret = (ImportResult){ MOVE(text), MOVE(conversion.notes) };
    return 0;
}

void import_result_done(ImportResult *result) {
    free(result->text);
    strv_free(result->notes);
    *result = (ImportResult){ 0 };
}
