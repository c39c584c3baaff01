/* manifest.c: reads settings that are written in YAML or JSON. */
#include <errno.h>

#include "base/text.h"
#include "base/yaml.h"
#include "config/crd.h"
#include "import/source.h"

typedef struct File {
    Inputs *inputs;
    const char *name;
    json_object *objects; /* its documents, with lists unpacked */
} File;

static char *place_of(const File *file, json_object *value) {
    unsigned line = yaml_line(value);
    return line > 0 ? xasprintf("%s:%u", file->name, line) : xstrdup(file->name);
}

static const char *scalar_text(json_object *value) {
    return or_else(json_object_get_string(value), "");
}

static char **scalars_of(json_object *array) {
    char **list = NULL;
    json_object *item;
    JSON_FOREACH(item, array)
        strv_add(&list, scalar_text(item));
    return list;
}

/* The data of a ConfigMap in the same file, or NULL. Secrets are never looked into. */
static json_object *config_map_data(const File *file, json_object *reference) {
    json_object *object;
    JSON_FOREACH(object, file->objects)
        if (reference && streq(json_get_string(object, "kind"), "ConfigMap") &&
            streq(json_get_metadata(object, "name"), json_get_string(reference, "name")))
            return json_get_object(object, "data");
    return NULL;
}

static void add_variables(const File *file, Source *source, json_object *variables) {
    json_object *variable;

    JSON_FOREACH(variable, variables) {
        CLEANUP_FREE char *place = place_of(file, variable);
        json_object *from = json_get_object(variable, "valueFrom");
        json_object *reference = json_get_object(from, "configMapKeyRef");
        const char *value =
            from ? json_get_string(config_map_data(file, reference), or_else(json_get_string(reference, "key"), ""))
                 : scalar_text(json_object_object_get(variable, "value"));
        source_add(source, ORIGIN_VARIABLE, or_else(json_get_string(variable, "name"), "(no name)"),
                   value && !strstr(value, "$(") ? value : NULL, place);
    }
}

static void add_variables_from(const File *file, Source *source, json_object *from) {
    json_object *reference = json_get_object(from, "configMapRef");
    json_object *data = config_map_data(file, reference);
    json_object_iter member;

    if (!data) {
        const char *name = json_get_string(reference ? reference : json_get_object(from, "secretRef"), "name");
        strv_addf(&source->unread, "the %s %s", reference ? "ConfigMap" : "Secret", or_else(name, "in envFrom"));
        return;
    }
    json_object_object_foreachC(data, member) {
        CLEANUP_FREE char *name = xasprintf("%s%s", or_else(json_get_string(from, "prefix"), ""), member.key);
        CLEANUP_FREE char *place = place_of(file, member.val);
        source_add(source, ORIGIN_VARIABLE, name, scalar_text(member.val), place);
    }
}

static int add_flags(const File *file, Source *source, json_object *array, bool after_program, char **error) {
    CLEANUP_STRV char **words = scalars_of(array);
    CLEANUP_FREE char *place = place_of(file, array);
    char *const *first = words;

    while (after_program && first && *first && **first != '-')
        first++;
    return source_add_flags(source, first, place, error);
}

static int read_container(const File *file, json_object *container, const char *namespace, char **error) {
    CLEANUP_FREE char *place = place_of(file, container);
    Source *source = inputs_add_source(file->inputs, place);
    json_object *from;

    source->hint = xasprintf("%s %s", or_else(json_get_string(container, "image"), ""),
                             or_else(json_get_string(container, "name"), ""));
    source->namespace = xstrdup(namespace);
    source->is_container = json_get_string(container, "image");
    JSON_FOREACH(from, json_get_array(container, "envFrom"))
        add_variables_from(file, source, from);
    add_variables(file, source, json_get_array(container, "env"));

    int r = add_flags(file, source, json_get_array(container, "command"), true, error);
    return r < 0 ? r : add_flags(file, source, json_get_array(container, "args"), true, error);
}

/* NOLINTNEXTLINE(misc-no-recursion): the YAML reader limits the depth. */
static void flatten(const File *file, Source *source, const char *name, json_object *value) {
    json_object_iter member;

    if (json_object_is_type(value, json_type_object)) {
        json_object_object_foreachC(value, member) {
            CLEANUP_FREE char *inner = xasprintf("%s.%s", name, member.key);
            flatten(file, source, inner, member.val);
        }
        return;
    }

    CLEANUP_STRV char **list = scalars_of(value);
    CLEANUP_FREE char *joined = strv_join(list, ","), *place = place_of(file, value);
    source_add(source, ORIGIN_VALUES, name, json_object_is_type(value, json_type_array) ? joined : scalar_text(value),
               place);
}

static int add_values(const File *file, Source *source, json_object *values, char **error) {
    json_object_iter member;

    source->is_chart = true;
    if (!values)
        return 0;
    json_object_object_foreachC(values, member)
        /* A null here is the heading that helm get values prints, or a block with only comments in it. */
        if (member.val && !streq(member.key, "extraArgs") && !streq(member.key, "extraEnv"))
            flatten(file, source, member.key, member.val);

    if (!source->hint)
        source->hint = xstrdup(json_get_string(json_get_object(values, "image"), "repository"));
    add_variables(file, source, json_get_array(values, "extraEnv"));
    return add_flags(file, source, json_get_array(values, "extraArgs"), false, error);
}

/* A HelmRelease of Flux. */
static int read_release(const File *file, json_object *release, const char *place, char **error) {
    json_object *spec = json_get_object(release, "spec");
    Source *source = inputs_add_source(file->inputs, place);

    source->hint = xstrdup(json_get_string(json_get_object(json_get_object(spec, "chart"), "spec"), "chart"));
    source->namespace =
        xstrdup(or_else(json_get_string(spec, "targetNamespace"), json_get_metadata(release, "namespace")));
    if (json_length(json_get_array(spec, "valuesFrom")) > 0)
        strv_add(&source->unread, "valuesFrom");
    return add_values(file, source, json_get_object(spec, "values"), error);
}

static json_object *containers_of(json_object *object) {
    static const char *const steps[] = { "spec", "jobTemplate", "spec", "template", "spec" };

    ARRAY_FOREACH(step, steps, ELEMENTSOF(steps))
        if (json_get_object(object, *step))
            object = json_get_object(object, *step);
    return json_get_array(object, "containers");
}

static int read_object(const File *file, json_object *object, char **error) {
    CLEANUP_FREE char *place = place_of(file, object);
    Inputs *inputs = file->inputs;
    const char *kind = json_get_string(object, "kind");
    const char *namespace = json_get_metadata(object, "namespace");
    json_object *containers = containers_of(object), *container;

    /* A piece of a container: its arguments or its variables. */
    if (json_length(object) > 0 && json_object_is_type(json_object_array_get_idx(object, 0), json_type_string))
        return add_flags(file, inputs_add_source(inputs, place), object, true, error);
    if (json_object_is_type(object, json_type_array)) {
        add_variables(file, inputs_add_source(inputs, place), object);
        return 0;
    }
    if (!json_object_is_type(object, json_type_object))
        return fail(error, -EINVAL, "%s: expected Helm values or Kubernetes objects", place);
    if (streq(kind, "HelmRelease"))
        return read_release(file, object, place, error);

    int r = 0;
    if (containers) {
        JSON_FOREACH(container, containers)
            if (r == 0)
                r = read_container(file, container, namespace, error);
    } else if (kind ? streq(kind, POLICY_KIND) : json_get_object(object, "spec") != NULL) {
        *APPEND(inputs->policies, inputs->n_policies) = (Manifest){ MOVE(place), json_object_get(object) };
    } else if (kind) {
        strv_add_new(&inputs->other_kinds, kind);
    } else if (json_get_array(object, "env") || json_get_array(object, "args") || json_get_array(object, "envFrom")) {
        r = read_container(file, object, NULL, error);
    } else {
        r = add_values(file, inputs_add_source(inputs, file->name), object, error);
    }
    return r;
}

int read_manifests(Inputs *inputs, const char *text, const char *name, char **error) {
    CLEANUP_JSON json_object *documents = NULL, *objects = json_new_array();
    json_object *document, *object;

    int r = yaml_parse(text, name, &documents, error);
    if (r < 0)
        return r;
    JSON_FOREACH(document, documents) {
        bool is_list = endswith(json_get_string(document, "kind"), "List");
        if (!is_list)
            json_append(objects, json_object_get(document));
        JSON_FOREACH(object, is_list ? json_get_array(document, "items") : NULL)
            json_append(objects, json_object_get(object));
    }

    const File file = { inputs, name, objects };
    JSON_FOREACH(object, objects) {
        r = read_object(&file, object, error);
        if (r < 0)
            return r;
    }
    return 0;
}
