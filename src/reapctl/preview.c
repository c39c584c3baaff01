#include "reapctl/preview.h"

#include "base/text.h"
#include "reapctl/object.h"
#include "reapctl/output.h"
#include "reapctl/table.h"
#include "reapctl/when.h"

static void print_actions(json_object *actions, const char *heading) {
    if (json_length(actions) == 0)
        return;
    CLEANUP(table_done) Table table = { .indent = 2 };
    json_object *item = NULL;
    JSON_FOREACH(item, actions) {
        Usec due = json_get_time(item, "due"), now = clock_wall();
        CLEANUP_FREE char *object = object_text(item);
        CLEANUP_FREE char *action =
            xasprintf("%s %s", member_text(item, "action"), due > now ? format_relative(due, now).text : "");
        TABLE_ROW(&table, member_text(item, "cluster"), object, text_trim(action), member_text(item, "message"));
    }
    print_heading("%s", heading);
    table_print(&table);
}

void print_preview(json_object *answer) {
    json_object *at_once = json_get_array(answer, "at_once");
    if (json_length(at_once) == 0 && json_length(json_get_array(answer, "unread")) == 0)
        print_heading("Nothing would be done at once.");
    print_actions(at_once, "This would be done at once, as fast as MaxActions and MaxFences allow:");
    print_actions(json_get_array(answer, "later"), "This would be done later, unless it recovers:");
}
