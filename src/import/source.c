#include "import/source.h"

#include <errno.h>

#include "base/text.h"

Source *inputs_add_source(Inputs *inputs, const char *place) {
    Source *source = NEW(Source);
    source->place = xstrdup(place);
    *APPEND(inputs->sources, inputs->n_sources) = source;
    return source;
}

static void source_done(Source *source) {
    ARRAY_FOREACH(item, source->items, source->n_items) {
        free(item->name);
        free(item->value);
        free(item->place);
    }
    free(source->items);
    strv_free(source->unread);
    free(source->namespace);
    free(source->hint);
    free(source->place);
}

void inputs_done(Inputs *inputs) {
    ARRAY_FOREACH(source, inputs->sources, inputs->n_sources) {
        source_done(*source);
        free(*source);
    }
    ARRAY_FOREACH(policy, inputs->policies, inputs->n_policies) {
        free(policy->place);
        json_object_put(policy->object);
    }
    ARRAY_FOREACH(source, inputs->merged, N_ORIGINALS)
        source_done(source);
    free(inputs->sources);
    free(inputs->policies);
    strv_free(inputs->other_kinds);
}

void source_add(Source *source, Origin origin, const char *name, const char *value, const char *place) {
    *APPEND(source->items, source->n_items) = (Item){ origin, xstrdup(name), xstrdup(value), xstrdup(place) };
}

/* Kubernetes expands $(NAME) in a container's arguments, and a shell would expand the others. */
bool refers_elsewhere(const char *value) {
    for (const char *at = value; (at = strchr(at, '$')); at++)
        if (at[1] && strchr(ALPHANUMERIC "_({", at[1]))
            return true;
    return false;
}

int source_add_flags(Source *source, char *const *words, const char *place, char **error) {
    STRV_FOREACH(word, words) {
        const char *name = *word + strspn(*word, "-");
        if (name == *word || !*name)
            return fail(error, -EINVAL, "%s: word %td is not a flag; a switch takes its value as --name=false", place,
                        word - words + 1);

        size_t length = strcspn(name, "=");
        CLEANUP_FREE char *flag = xasprintf("--%.*s", (int)length, name);
        const char *value = name[length] ? name + length + 1 : "true";
        if (!name[length] && !word_in(flag, "--dry-run --leader-elect --zap-devel") && word[1] &&
            !startswith(word[1], "--"))
            value = *++word;
        source_add(source, ORIGIN_FLAG, flag, refers_elsewhere(value) ? NULL : value, place);
    }
    return 0;
}

void source_merge(Source *source, const Source *later) {
    if (!source->place)
        source->place = xstrdup(later->place);
    if (later->namespace)
        text_set(&source->namespace, later->namespace);
    source->is_container |= later->is_container;
    source->is_chart |= later->is_chart;
    STRV_FOREACH(name, later->unread)
        strv_add(&source->unread, *name);
    ARRAY_FOREACH(item, later->items, later->n_items)
        source_add(source, item->origin, item->name, item->value, item->place);
}
