/* loop.h: the process's one sd-event loop, and timers on it. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-event.h>

#include "base/clock.h"

/* Long work gives the loop a turn after this much time. */
#define LOOP_SLICE (10 * MSEC)

sd_event *loop_get(void);
void loop_free(void);
/* Turns the loop until DONE says so (true) or TIMEOUT passes (false). Not for use inside a callback. */
bool loop_run_until(bool (*done)(void *userdata), void *userdata, Usec timeout);

void loop_on_signal(int number, sd_event_signal_handler_t handler, void *userdata); /* until loop_free */

/* Fires once, from the loop, and never starves input. Initialise with { .fire = ..., .userdata = ... }.
 * The callback may free the timer's owner, after timer_done. */
typedef struct Timer {
    void (*fire)(void *userdata);
    void *userdata;
    sd_event_source *source, *after_event;
} Timer;

void timer_start(Timer *timer, Usec delay); /* replaces an earlier start; NEVER stops it */
/* For whoever waits on a condition: fires after the next event of any kind, and at the latest after DELAY. */
void timer_await_event(Timer *timer, Usec delay);
bool timer_pending(const Timer *timer);
void timer_done(Timer *timer); /* stops it and frees its source; it can be started again */
