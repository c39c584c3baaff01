/* reapctl record and replay */
#include "base/text.h"
#include "control/call.h"
#include "reapctl/history.h"
#include "reapctl/object.h"
#include "reapctl/output.h"
#include "reapctl/when.h"
#include "recording/recorder.h"
#include "recording/replay.h"

/* Leaves *RET alone if the flag is not given. */
static int parse_length(const Invocation *invocation, Usec *ret) {
    const char *text = flag_value(invocation, "for");
    if (text && (duration_parse(text, ret, NULL) < 0 || *ret == 0))
        return usage_error(invocation, "--for takes a duration such as 30m, 2h or 1d, not \"%s\"", text);
    return 0;
}

static int choose_cluster(const Invocation *invocation, const Config *config, ClusterConfig *ret) {
    if (!invocation->cluster && config->n_clusters > 1)
        return usage_error(invocation, "there are %zu clusters; choose one with --cluster", config->n_clusters);

    ARRAY_FOREACH(cluster, config->clusters, config->n_clusters)
        if (!invocation->cluster || streq(cluster->name, invocation->cluster)) {
            *ret = *cluster;
            return 0;
        }
    CLEANUP_FREE char *error = no_such_cluster(config, invocation->cluster);
    return print_error(EXIT_FAILURE, "%s", error);
}

static void print_recorded(const Invocation *invocation, const char *cluster, const Recorded *recorded) {
    if (!invocation->json) {
        print_line("Recorded %zu event%s of %s in %s.", recorded->events, plural((int64_t)recorded->events), cluster,
                   format_duration(recorded->to - recorded->from).text);
        print_line("To see what a configuration would have done: reapctl replay %s", invocation->words[0]);
        return;
    }
    CLEANUP_JSON json_object *json = json_new_object();
    json_set_string(json, "file", invocation->words[0]);
    json_set_string(json, "cluster", cluster);
    json_set_integer(json, "events", (int64_t)recorded->events);
    json_set_time(json, "from", recorded->from);
    json_set_time(json, "to", recorded->to);
    print_json(json);
}

static int run_record(const Invocation *invocation) {
    Usec duration = NEVER;
    CLEANUP(config_freep) Config *config = NULL;
    ClusterConfig cluster = { 0 };
    int status = parse_length(invocation, &duration);
    if (status == 0)
        status = load_config(invocation, &config);
    if (status == 0)
        status = choose_cluster(invocation, config, &cluster);
    if (status != 0)
        return status;

    CLEANUP_STRV char **namespaces = NULL;
    if (invocation->namespace) {
        strv_add(&namespaces, invocation->namespace);
        cluster.namespaces = namespaces;
    }

    CLEANUP_FREE char *error = NULL;
    Recorded recorded;
    log_setup(LOG_INFO, LOG_FORMAT_TEXT);
    if (record_cluster(config, &cluster, invocation->words[0], duration, &recorded, &error) < 0)
        return print_error(EXIT_FAILURE, "%s", error);
    print_recorded(invocation, cluster.name, &recorded);
    return 0;
}

static int parse_replay(const Invocation *invocation, ReplayOptions *options, RecordFilter *filter) {
    Invocation after_file = *invocation;
    after_file.words++;
    after_file.n_words--;
    int status = parse_filter(&after_file, filter);
    if (status != 0)
        return status;
    if (filter->until && flag_given(invocation, "for"))
        return usage_error(invocation, "--until and --for both say where time stops; give one");

    *options = (ReplayOptions){ .path = invocation->words[0], .cluster = filter->cluster, .until = filter->until };
    return parse_length(invocation, &options->duration);
}

static int run_replay(const Invocation *invocation) {
    ReplayOptions options;
    RecordFilter filter;
    CLEANUP(config_freep) Config *config = NULL;
    int status = parse_replay(invocation, &options, &filter);
    if (status == 0)
        status = load_config(invocation, &config);
    if (status != 0)
        return status;

    CLEANUP_FREE char *error = NULL;
    CLEANUP(store_closep) Store *store = NULL;
    Replayed replayed;
    log_setup(LOG_WARNING, LOG_FORMAT_TEXT);
    if (store_open(NULL, STORE_TEMPORARY, &store, &error) < 0 ||
        replay(MOVE(config), &options, store, &replayed, &error) < 0)
        return print_error(EXIT_FAILURE, "%s", error);

    print_note("Replayed %zu event%s, from %s to %s.", replayed.events, plural((int64_t)replayed.events),
               format_local_full(replayed.from).text, format_local_full(replayed.to).text);
    return print_records(invocation, store, &filter, SIZE_MAX);
}

const Command command_record = {
    .name = "record",
    .arguments = "FILE",
    .summary = "Save a cluster's changes, for replay",
    .details = "Follows one cluster, or one namespace (-n), until Ctrl-C. It only reads, and needs no daemon. The file "
               "holds no environment values, commands or messages, and is gzipped if its name ends in .gz.",
    .flags = (const Flag[]){ { "for", "DURATION", "Stop after this long, such as 1d" }, { 0 } },
    .min_words = 1,
    .max_words = 1,
    .run = run_record,
};

const Command command_replay = {
    .name = "replay",
    .arguments = "FILE [OBJECT]",
    .summary = "Show what a configuration would have done to a recording",
    .details = "Puts a recording to the rules of --config in simulated time, and prints the history that they would "
               "have made. It needs no cluster or daemon, and changes nothing. If time stops after the last event, the "
               "cluster stays as it was until then.\n" OBJECT_HELP,
    .flags =
        (const Flag[]){
            { "for", "DURATION", "Stop this long after the first event" },
            { "until", "TIME", "Stop at this time" },
            { "action", "ACTION", "Only these actions, such as scale-down,suspend" },
            { "result", "RESULT", "Only these: dry-run, withheld, done" },
            { "policy", "NAME", "Only this policy's" },
            { 0 },
        },
    .min_words = 1,
    .max_words = 3,
    .run = run_replay,
};
