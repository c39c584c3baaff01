/* check: the configuration and the state directory. */
#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "control/check.h"

static void check_files(Inspection *inspection, const Config *running) {
    CLEANUP(config_freep) Config *saved = NULL;
    CLEANUP_FREE char *error = NULL;
    if (config_load(running->path, &saved, &error) < 0) {
        add_finding(inspection, NULL, "configuration", GRADE_PROBLEM,
                    "%s. reapd runs with its previous settings, and would not start again", error);
        return;
    }

    CLEANUP_JSON json_object *before = config_describe(running), *after = config_describe(saved);
    if (json_object_equal(before, after))
        add_finding(inspection, NULL, "configuration", GRADE_OK, "%s is valid", running->path);
    else
        add_finding(
            inspection, NULL, "configuration", GRADE_WARNING,
            "it has changed since reapd read it, and this check is of the old one. To apply it: reapctl reload");
    STRV_FOREACH(warning, saved->warnings)
        add_finding(inspection, NULL, "configuration", GRADE_WARNING, "%s", *warning);
}

static void check_history(Inspection *inspection, const Fleet *fleet) {
    const char *directory = fleet->config->daemon.state_directory, *trouble = store_trouble(fleet->store);
    bool absent = access(directory, F_OK) < 0 && errno == ENOENT;
    if (!trouble && !absent && access(directory, W_OK) < 0)
        trouble = strerror(errno);

    if (trouble)
        add_finding(inspection, NULL, "history", GRADE_PROBLEM, "nothing can be recorded in %s, so nothing is done: %s",
                    directory, trouble);
    else
        add_finding(inspection, NULL, "history", GRADE_OK, "%s %s", directory,
                    absent ? "is made at the first start" : "can be written");
}

static void of_host(Inspection *inspection) {
    const Fleet *fleet = inspection->call->fleet;
    check_files(inspection, fleet->config);
    if (fleet->n_clusters == 0) {
        CLEANUP_FREE char *advice = no_such_cluster(fleet->config, NULL);
        add_finding(inspection, NULL, "configuration", GRADE_PROBLEM, "%s", advice);
    }
    check_history(inspection, fleet);
}

const Probe probe_host = { .of_host = of_host };
