/* reapctl import */
#include <unistd.h>

#include "import/import.h"
#include "reapctl/session.h"

static int run(const Invocation *invocation) {
    const ImportRequest request = {
        .files = invocation->words,
        .from = flag_value(invocation, "from"),
        .cluster = invocation->cluster,
        .config_path = chosen_config_path(invocation),
    };
    CLEANUP(import_result_done) ImportResult result = { 0 };
    CLEANUP_FREE char *error = NULL;

    if (import_run(&request, &result, &error) < 0)
        die(EXIT_FAILURE, "%s", error);

    if (invocation->json) {
        CLEANUP_JSON json_object *out = JSON_STRINGS("configuration", result.text);
        json_set(out, "notes", json_new_strv(result.notes));
        print_json(out);
        return 0;
    }

    for (char *rest = result.text; *rest;)
        print_line("%s", strsep(&rest, "\n"));
    if (!isatty(STDOUT_FILENO))
        print_note("Read the notes at the top of the output before you use it.");
    return 0;
}

const Command command_import = {
    .name = "import",
    .arguments = "FILE...",
    .summary = "Print configuration for the settings of a tool that reapd replaces",
    .details = "Reads the Helm values, manifests, environment, flags or CrashLoopPolicy objects of crashloop-operator, "
               "terminating-pod-reaper or NodeReaper, and prints configuration that behaves the same. - is standard "
               "input. Comments at the top list what was not carried over. Secrets are never printed, and nothing is "
               "changed.\n"
               "  helm get values nodereaper -n nodereaper | reapctl import --from nodereaper --cluster prod -",
    .flags =
        FLAGS({ "from", "NAME",
                "The tool, if the files do not show it: crashloop-operator, terminating-pod-reaper or nodereaper" }),
    .min_words = 1,
    .max_words = SIZE_MAX,
    .run = run,
};
