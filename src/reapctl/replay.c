/* reapctl replay */
#include "recording/replay.h"
#include "reapctl/object.h"

static int run(const Invocation *invocation) {
    Invocation after_file = *invocation;
    after_file.words++;
    after_file.n_words--;
    RecordFilter filter = parse_filter(&after_file);
    if (filter.until && flag_given(invocation, "for"))
        usage_error(invocation, "--until and --for both say where time stops; give one");
    ReplayOptions options = { .path = invocation->words[0], .cluster = filter.cluster, .until = filter.until };
    options.duration = flag_duration(invocation, "for", 1, NEVER);
    CLEANUP(config_freep) Config *config = load_config(invocation);

    CLEANUP_FREE char *error = NULL;
    CLEANUP(store_closep) Store *store = NULL;
    Replayed replayed;
    log_setup(LOG_WARNING, LOG_FORMAT_TEXT);
    if (store_open(NULL, STORE_TEMPORARY, &store, &error) < 0 ||
        replay(MOVE(config), &options, store, &replayed, &error) < 0)
        die(EXIT_FAILURE, "%s", error);

    print_note("Replayed %zu event%s, from %s to %s.", replayed.events, plural((int64_t)replayed.events),
               format_local_full(replayed.from).text, format_local_full(replayed.to).text);
    print_records(invocation, store, filter, SIZE_MAX);
    return 0;
}

const Command command_replay = {
    .name = "replay",
    .arguments = "FILE [OBJECT]",
    .summary = "Show what a configuration would have done to a recording",
    .details = "Puts a recording to the rules of --config in simulated time, and prints the history that they would "
               "have made. It needs no cluster or daemon, and changes nothing. If time stops after the last event, the "
               "cluster stays as it was until then.\n" OBJECT_HELP,
    .flags =
        FLAGS({ "for", "DURATION", "Stop this long after the first event" }, { "until", "TIME", "Stop at this time" },
              { "action", "ACTION", "Only these actions, such as scale-down,suspend" },
              { "result", "RESULT", "Only these: dry-run, withheld, unknown, done" },
              { "policy", "NAME", "Only this policy's" }),
    .min_words = 1,
    .max_words = 3,
    .run = run,
};
