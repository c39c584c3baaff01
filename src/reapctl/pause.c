/* reapctl pause and resume */
#include "reapctl/object.h"

#define LONGEST_PAUSE (3650 * DAY)

static int send_and_print(const Invocation *invocation, json_object *request) {
    json_object *answer = send_request(invocation, request);
    json_object *sentence = NULL;
    JSON_FOREACH(sentence, json_get_array(answer, "sentences"))
        print_text(0, "%s", json_object_get_string(sentence));
    if (invocation->json)
        print_json(json_get_object(answer, "record"));
    print_notes("Warning: ", json_get_array(answer, "warnings"));
    return 0;
}

static int run_pause(const Invocation *invocation) {
    const char *reason = flag_reason(invocation), *from = flag_value(invocation, "from");
    Usec duration = flag_duration(invocation, "for", SECOND, LONGEST_PAUSE), now = clock_wall(), begins = 0;
    if (from && (when_parse_ahead(from, now, &begins) < 0 || begins > now + LONGEST_PAUSE))
        usage_error(invocation,
                    "--from takes a time such as 22:00, \"tomorrow 02:00\", 2026-12-24T03:00 or 2h, not \"%s\"", from);
    if (from && duration && begins + duration <= now)
        usage_error(invocation, "that pause would have ended at %s", format_local_full(begins + duration).text);

    json_object *request = request_about(invocation, "pause");
    json_set_time(request, "begins", begins);
    json_set_integer(request, "duration", duration);
    json_set_string(request, "reason", reason);
    return send_and_print(invocation, request);
}

static int run_resume(const Invocation *invocation) {
    json_object *request = request_about(invocation, "resume");
    json_set_bool(request, "all", flag_given(invocation, "all"));
    json_set_bool(request, "planned", flag_given(invocation, "planned"));
    return send_and_print(invocation, request);
}

const Command command_pause = {
    .name = "pause",
    .arguments = "[OBJECT]",
    .summary = "Stop acting on everything, or on a part",
    .details = "Pauses everything, or one cluster (--cluster), namespace (-n) or object. reapd goes on watching, and "
               "reports what it withholds. A pause survives restarts.\n" OBJECT_HELP,
    .flags = FLAGS({ "from", "TIME", "Begin then, not now: 22:00, 2026-12-24 03:00" },
                   { "for", "DURATION", "End by itself after this long, such as 2h" },
                   { "reason", "TEXT", "Why, for status and history" }),
    .max_words = 2,
    .run = run_pause,
};

const Command command_resume = {
    .name = "resume",
    .arguments = "[OBJECT]",
    .summary = "End a pause",
    .details = "Ends the pause of everything, or that of one cluster (--cluster), namespace (-n) or object, and lists "
               "those that remain. What fell due meanwhile is then done.\n" OBJECT_HELP,
    .flags = FLAGS({ "all", NULL, "Also end every narrower pause, whoever gave it" },
                   { "planned", NULL, "Cancel pauses that have not begun, and end no other" }),
    .max_words = 2,
    .run = run_resume,
};
