/* The guards by which an operator says when a rule may begin something. */
#include <inttypes.h>

#include "config/window.h"
#include "model/record.h"
#include "rules/guards.h"

char *guard_denied(const Facts *facts, UNUSED Usec *recheck) {
    if (!facts->denied_by)
        return NULL;
    char *text = xasprintf("denied by %s, so it is left alone until its trouble ends", facts->denied_by);
    if (facts->asking)
        text_setf(&text, "%s. To go ahead after all: reapctl approve --overrule %" PRId64, text, facts->asking);
    return text;
}

char *guard_window(const Facts *facts, Usec *recheck) {
    const char *window = facts->beginning ? facts->beginning->window : NULL;
    Usec opens = window ? windows_next_open(window, facts->wall) : 0;
    if (opens <= facts->wall)
        return NULL;
    *recheck = MIN(*recheck, usec_add(facts->now, opens - facts->wall));
    return xasprintf("it waits until %s, since its rule acts only within Window=%s", format_time(opens).text, window);
}

char *guard_approval(const Facts *facts, UNUSED Usec *recheck) {
    if (!facts->needs_approval)
        return NULL;
    return facts->asking ? approval_request(facts->asking, NULL) : xstrdup("it waits for approval");
}
