/* reapctl config */
#include "config/ini.h"
#include "reapctl/session.h"

static void print_settings(json_object *answer) {
    const char *section = NULL;
    json_object *setting = NULL;
    JSON_FOREACH(setting, json_get_array(answer, "settings")) {
        if (!streq(section, member_text(setting, "section")))
            print_heading("[%s]", member_text(setting, "section"));
        section = member_text(setting, "section");

        const char *value = json_get_string(setting, "value"), *file = json_get_string(setting, "file");
        CLEANUP_FREE char *quoted = value ? ini_quote(value) : xstrdup("(secret)");
        print_line("%-39s # %s", textf("%s=%s", member_text(setting, "key"), quoted ? quoted : value),
                   file ? textf("%s:%s", file, member_text(setting, "line")) : "default");
    }
    if (!json_get_bool(answer, "daemon"))
        print_note("No reapd runs with this configuration, so this is what the files say.");
}

static int run(const Invocation *invocation) {
    if (invocation->cluster || invocation->namespace)
        usage_error(invocation, "the configuration is shown whole, for every cluster and namespace");
    print_answer(invocation, send_request(invocation, request_new(invocation, "config")), print_settings);
    return 0;
}

const Command command_config = {
    .name = "config",
    .summary = "Print the settings in force, each with its file and line",
    .details = "These are the running daemon's, even if the files have changed since. Secrets are left out. To see "
               "what a reload would change: reapctl reload --dry-run",
    .run = run,
};
