/* reapctl record */
#include "call/call.h"
#include "reapctl/session.h"
#include "recording/recorder.h"

static void print_recorded(const Invocation *invocation, const char *cluster, const Recorded *recorded) {
    if (!invocation->json) {
        print_line("Recorded %zu event%s of %s in %s.", recorded->events, plural((int64_t)recorded->events), cluster,
                   format_duration(recorded->to - recorded->from).text);
        print_line("To see what a configuration would have done: reapctl replay %s", invocation->words[0]);
        return;
    }
    CLEANUP_JSON json_object *json = JSON_STRINGS("file", invocation->words[0], "cluster", cluster);
    json_set_integer(json, "events", (int64_t)recorded->events);
    json_set_time(json, "from", recorded->from);
    json_set_time(json, "to", recorded->to);
    print_json(json);
}

static int run(const Invocation *invocation) {
    Usec duration = flag_given(invocation, "for") ? flag_duration(invocation, "for", 1, NEVER) : NEVER;
    const Config *config = until_exit(load_config(invocation));
    if (!invocation->cluster && config->n_clusters > 1)
        usage_error(invocation, "there are %zu clusters; choose one with --cluster", config->n_clusters);
    const ClusterConfig *chosen =
        invocation->cluster ? config_find_cluster(config, invocation->cluster) : config->clusters;
    if (!chosen)
        die(EXIT_FAILURE, "%s", (char *)until_exit(no_such_cluster(config, invocation->cluster)));

    ClusterConfig cluster = *chosen;
    CLEANUP_STRV char **namespaces = NULL;
    if (invocation->namespace) {
        strv_add(&namespaces, invocation->namespace);
        cluster.namespaces = namespaces;
    }

    CLEANUP_FREE char *error = NULL;
    Recorded recorded;
    log_setup(LOG_INFO, LOG_FORMAT_TEXT);
    if (record_cluster(config, &cluster, invocation->words[0], duration, &recorded, &error) < 0)
        die(EXIT_FAILURE, "%s", error);
    print_recorded(invocation, cluster.name, &recorded);
    return 0;
}

const Command command_record = {
    .name = "record",
    .arguments = "FILE",
    .summary = "Save a cluster's changes, for replay",
    .details = "Follows one cluster, or one namespace (-n), until Ctrl-C. It only reads, and needs no daemon. The file "
               "holds no environment values, commands or messages, and is gzipped if its name ends in .gz.",
    .flags = FLAGS({ "for", "DURATION", "Stop after this long, such as 1d" }),
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
