/* A workload's pod template: decoded, and reduced to what can name a later change. */
#include "base/set.h"
#include "view/reduce.h"

#define HASH_DIGITS 2 /* to the base 64 */

const ProtobufCBinaryData *template_of(const void *message) {
    const ProtobufCMessage *spec = part_of(message, 1);
    for (unsigned i = 0; spec && i < spec->descriptor->n_fields; i++)
        if (spec->descriptor->fields[i].type == PROTOBUF_C_TYPE_BYTES)
            return (const void *)((const char *)spec + spec->descriptor->fields[i].offset);
    return NULL;
}

static void *decode_template_as(const Source *source, const ProtobufCBinaryData *bytes,
                                const ProtobufCMessageDescriptor *type) {
    RawObject raw = { .bytes = bytes->data, .size = bytes->len };
    if (source->raw->json && bytes->len > 0) {
        raw.json = json_get_object(json_get_object(source->raw->json, "spec"), kind_info(source->kind)->template_key);
        if (!raw.json)
            return NULL;
    }
    return decode(source->arena, type, &raw);
}

void *decode_template(const Source *source, const ProtobufCBinaryData *bytes) {
    bool jobs = kind_is(source->kind, RUNS_JOBS);
    return decode_template_as(source, bytes, jobs ? &wire__job_template__descriptor : &wire__pod_template__descriptor);
}

static uint64_t hash_all(const ProtobufCBinaryData *values, size_t count) {
    uint64_t hash = 0;
    ARRAY_FOREACH(value, values, count)
        hash = hash * 31 + (value->len > 0 ? hash_bytes(value->data, value->len) : 0);
    return hash;
}

typedef struct Parts {
    Buffer names, hashes;
} Parts;

/* Twelve bits show nearly every change, and are too few to find a secret value by. */
static void add_part(Parts *parts, const char *prefix, const char *name, uint64_t hash) {
    if (!hash)
        return;
    hash %= 4093;
    const char digits[HASH_DIGITS] = { (char)('0' + hash / 64), (char)('0' + hash % 64) };
    buffer_add(&parts->hashes, digits, HASH_DIGITS);
    buffer_add_text(&parts->names, prefix);
    buffer_add_text(&parts->names, or_else(name, ""));
    buffer_add_text(&parts->names, "\n");
}

static void add_container(Parts *parts, const Wire__ContainerParts *container) {
    CLEANUP_FREE char *prefix = xasprintf("%s/", or_else(container->name, ""));
    const ProtobufCBinaryData probes[] = { container->liveness_probe, container->readiness_probe,
                                           container->startup_probe };
    add_part(parts, prefix, "command",
             hash_all(container->command, container->n_command) * 31 + hash_all(container->args, container->n_args));
    add_part(parts, prefix, "resources", hash_all(&container->resources, 1));
    add_part(parts, prefix, "probes", hash_all(probes, ELEMENTSOF(probes)));
    add_part(parts, prefix, "volumeMounts", hash_all(container->volume_mounts, container->n_volume_mounts));
    add_part(parts, prefix, "envFrom", hash_all(container->env_from, container->n_env_from));

    text_setf(&prefix, "%s$", prefix);
    ARRAY_FOREACH(variable, container->env, container->n_env)
        add_part(parts, prefix, (*variable)->name,
                 hash_all((const ProtobufCBinaryData[]){ (*variable)->value, (*variable)->value_from }, 2) | 1);
}

TemplateParts template_parts_of(const Source *source, const ProtobufCBinaryData *bytes) {
    const Wire__TemplateParts *template = NULL;
    if (kind_is(source->kind, RUNS_JOBS)) {
        const Wire__JobTemplateParts *job = decode_template_as(source, bytes, &wire__job_template_parts__descriptor);
        template = job && job->spec ? job->spec->template_ : NULL;
    } else
        template = decode_template_as(source, bytes, &wire__template_parts__descriptor);
    if (!template || !template->spec)
        return (TemplateParts){ 0 };

    Parts parts = { 0 };
    ARRAY_FOREACH(container, template->spec->containers, template->spec->n_containers)
        add_container(&parts, *container);
    ARRAY_FOREACH(container, template->spec->init_containers, template->spec->n_init_containers)
        add_container(&parts, *container);
    ARRAY_FOREACH(volume, template->spec->volumes, template->spec->n_volumes)
        add_part(&parts, "volume ", (*volume)->name, hash_all(&(*volume)->inline_source, 1));
    add_part(&parts, "", "labels or annotations", hash_all(&template->metadata, 1));
    TemplateParts kept = { atom_get(parts.names.data), atom_get(parts.hashes.data) };
    buffer_done(&parts.names);
    buffer_done(&parts.hashes);
    return kept;
}

/* Each is a hash and then its name. */
static char **lines_of(TemplateParts parts) {
    CLEANUP_STRV char **names = strv_split(parts.names, "\n");
    char **lines = NULL;
    size_t count = MIN(strv_length(names), strlen(parts.hashes) / HASH_DIGITS);
    for (size_t i = 0; i < count; i++)
        strv_addf(&lines, "%.*s%s", HASH_DIGITS, parts.hashes + i * HASH_DIGITS, names[i]);
    return lines;
}

/* The line of PARTS that has the same name as LINE, or NULL. */
static const char *find_part(char *const *parts, const char *line) {
    STRV_FOREACH(part, parts)
        if (streq(*part + HASH_DIGITS, line + HASH_DIGITS))
            return *part;
    return NULL;
}

static void add_change(char ***changes, const char *line, const char *how) {
    const char *name = line + HASH_DIGITS, *slash = strchr(name, '/');
    if (!slash)
        strv_addf(changes, "%s%s", name, startswith(name, "volume ") ? how : "");
    else if (slash[1] == '$')
        strv_addf(changes, "variable %s of %.*s%s", slash + 2, (int)(slash - name), name, how);
    else
        strv_addf(changes, "%s of %.*s", slash + 1, (int)(slash - name), name);
}

char **template_changes(TemplateParts old, TemplateParts new) {
    if (!old.names || !old.hashes || !new.names || !new.hashes)
        return NULL;
    CLEANUP_STRV char **before = lines_of(old);
    CLEANUP_STRV char **after = lines_of(new);
    char **changes = NULL;
    STRV_FOREACH(line, after)
        if (!strv_contains(before, *line))
            add_change(&changes, *line, find_part(before, *line) ? "" : " (added)");
    STRV_FOREACH(line, before)
        if (!find_part(after, *line))
            add_change(&changes, *line, " (removed)");
    return changes;
}
