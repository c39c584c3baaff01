#include "import/original.h"

#include <fnmatch.h>

#include "base/file.h"
#include "base/text.h"

void note(Conversion *conversion, const char *format, ...) {
    CLEANUP_FREE char *text = FORMATTED(format);

    CLEANUP_FREE char *printable = text_printable(text);
    strv_add_new(&conversion->notes, printable);
}

void refuse(Conversion *conversion, const Item *item, const char *format, ...) {
    if (conversion->error)
        return;

    conversion->error = FORMATTED(format);
    if (item)
        text_setf(&conversion->error, "%s: %s: %s", item->place, item->name, conversion->error);
}

const Option *option_of(const Original *original, const Item *item) {
    ARRAY_FOREACH(option, original->options, original->n_options) {
        const char *const names[] = { [ORIGIN_VALUES] = option->value,
                                      [ORIGIN_SET] = option->value,
                                      [ORIGIN_FLAG] = option->flag,
                                      [ORIGIN_VARIABLE] = option->variable };
        if (names[item->origin] && fnmatch(names[item->origin], item->name, 0) == 0)
            return option;
    }
    return NULL;
}

static bool is_blank(const Option *option, const Item *item) {
    return streq(item->value, "") && !option->empty_counts && item->origin != ORIGIN_FLAG;
}

const Item *given(const Conversion *conversion, const char *name) {
    const Item *last[ORIGIN_VARIABLE + 1] = { 0 };
    const Option *found = NULL;

    ARRAY_FOREACH(item, conversion->source->items, conversion->source->n_items) {
        const Option *option = option_of(conversion->original, item);
        if (option && (streq(option->flag, name) || streq(option->variable, name) || streq(option->value, name))) {
            last[item->origin] = item;
            found = option;
        }
    }
    if (last[ORIGIN_SET])
        last[ORIGIN_VALUES] = NULL;
    for (size_t i = ELEMENTSOF(last); i > 0; i--)
        if (last[i - 1] && !is_blank(found, last[i - 1]))
            return last[i - 1];
    return NULL;
}

const char *given_text(Conversion *conversion, const char *name, const char *fallback) {
    const Item *item = given(conversion, name);
    if (item && !item->value) {
        note(conversion, "%s: %s is not carried over: its value is not in the file.", item->place, item->name);
        conversion->in_doubt = true;
    }
    return item && item->value ? item->value : fallback;
}

void put(Conversion *conversion, Section *section, const char *key, const char *value, const Item *from) {
    CLEANUP_FREE char *cause = NULL;
    const Setting *setting = setting_find(section->type, key, &cause);

    if (!setting || setting_parse(setting, &section->fields, value, &cause) < 0)
        refuse(conversion, from, "%s", cause);
    json_set_string(section->places, key, from ? from->place : section->place);
}

void put_secret_file(Conversion *conversion, Section *section, const char *key, const char *name, const char *what) {
    CLEANUP_FREE char *file =
        xasprintf("secrets/%s%s%s", or_else(conversion->cluster, ""), conversion->cluster ? "-" : "", name);
    CLEANUP_FREE char *path = path_beside(conversion->config_path, file);

    put(conversion, section, key, path, NULL);
    note(conversion, "Put %s in %s, readable only by root and the service's user.", what, path);
}

Section *cluster_section(Conversion *conversion) {
    if (!conversion->cluster)
        conversion->cluster = xstrdup("default");
    return draft_section(&conversion->draft, SECTION_CLUSTER, conversion->cluster, "import");
}

Section *rule_section(Conversion *conversion, SectionType type) {
    const Original *original = conversion->original;
    /* With the cluster's name, so that the imports of a fleet do not merge into one section. */
    CLEANUP_FREE char *name =
        xasprintf("%s%s%s", original->name, conversion->cluster ? "-" : "", or_else(conversion->cluster, ""));
    Section *rule = draft_section(&conversion->draft, type, name, conversion->source->place);

    ARRAY_FOREACH(option, original->options, original->n_options) {
        const char *text = option->key ? given_text(conversion, option->value, NULL) : NULL;
        CLEANUP_FREE char *converted = text && option->convert ? option->convert(text) : xstrdup(text);
        if (converted)
            put(conversion, rule, option->key, converted, given(conversion, option->value));
    }
    return rule;
}

bool go_true(const char *text) {
    return word_in(text, "1 t T true TRUE True");
}

bool go_false(const char *text) {
    return word_in(text, "0 f F false FALSE False");
}

static void convert_metrics(Conversion *conversion) {
    const Item *item = given(conversion, "--metrics-bind-address");
    const char *address = given_text(conversion, "--metrics-bind-address", "8080");
    bool scraped = go_true(given_text(conversion, "metrics.service.enabled", "")) ||
                   go_true(given_text(conversion, "metrics.serviceMonitor.enabled", ""));

    if (streq(address, "0"))
        return;
    if (!item && !scraped) {
        note(conversion, "Metrics are off until MetricsListen is set in [Daemon]; the original served them on :8080.");
        return;
    }
    CLEANUP_FREE char *listen = xasprintf("%s%s", consists_of(address, DIGITS) ? ":" : "", address);
    put(conversion, draft_section(&conversion->draft, SECTION_DAEMON, NULL, "import"), "MetricsListen", listen, item);
    note(conversion, "Point Prometheus at this host for metrics; no Service or ServiceMonitor is made.");
}

void convert_manager(Conversion *conversion, bool elects, const char *namespaces, const Item *from) {
    CLEANUP_STRV char **list = strv_split(namespaces, ", ");

    convert_metrics(conversion);
    if (elects)
        put(conversion, cluster_section(conversion), "LeaderElect", "yes", NULL);
    if (!list)
        return;

    put(conversion, cluster_section(conversion), "Namespaces", namespaces, from);
    if (elects)
        put(conversion, cluster_section(conversion), "LeaseNamespace", list[0], NULL);
    note(conversion, "Namespaces confines every rule in this cluster, and [Nodes] passes over it.");
}
