#include "base/loop.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"

/* In microseconds. 0 would mean a quarter of a second. */
#define TIMER_ACCURACY 1

static sd_event *loop;

/* These calls fail only for want of memory or descriptors. A timer that never fired would be worse than a restart. */
static void require(int r) {
    if (r >= 0)
        return;
    log_error("the event loop failed: %s", strerror(-r));
    _exit(EXIT_FAILURE);
}

sd_event *loop_get(void) {
    if (loop)
        return loop;

    /* sd-event watches children only if SIGCHLD is neither ignored nor delivered. Threads inherit the mask. */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    (void)signal(SIGCHLD, SIG_DFL);
    require(sd_event_new(&loop));
    return loop;
}

void loop_free(void) {
    loop = sd_event_unref(loop);
}

static bool loop_finished(void) {
    return sd_event_get_state(loop_get()) == SD_EVENT_FINISHED;
}

bool loop_run_until(bool (*done)(void *userdata), void *userdata, Usec timeout) {
    Usec deadline = usec_add(clock_boot(), timeout);

    while (!done(userdata)) {
        Usec left = deadline - clock_boot();
        if (left <= 0 || loop_finished())
            return false;
        require(sd_event_run(loop_get(), (uint64_t)MIN(left, HOUR)));
    }
    return true;
}

void loop_on_signal(int number, sd_event_signal_handler_t handler, void *userdata) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, number);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    require(sd_event_add_signal(loop_get(), NULL, number, handler, userdata));
}

static int fire(UNUSED sd_event_source *source, void *userdata) {
    Timer *timer = userdata;
    timer_done(timer); /* a source takes 300 bytes, and a cluster has dozens of timers */
    timer->fire(timer->userdata);
    return 0;
}

static int on_timer(sd_event_source *source, UNUSED uint64_t now, void *userdata) {
    return fire(source, userdata);
}

/* Timers share their priority with input, and sd-event serves equals in the order in which they became ready. So a
 * timer that keeps restarting itself cannot starve input. */
void timer_start(Timer *timer, Usec delay) {
    Usec at = usec_add(clock_boot(), MAX(delay, 0));
    timer->after_event = sd_event_source_disable_unref(timer->after_event);

    /* A loop that has exited takes no more timers, and clean-up code may still ask for one. */
    if (at == NEVER || loop_finished()) {
        timer_done(timer);
    } else if (!timer->source) {
        require(sd_event_add_time(loop, &timer->source, CLOCK_BOOTTIME, (uint64_t)at, TIMER_ACCURACY, on_timer, timer));
    } else
        require(sd_event_source_set_time(timer->source, (uint64_t)at));
}

void timer_await_event(Timer *timer, Usec delay) {
    timer_start(timer, delay);
    if (!loop_finished())
        require(sd_event_add_post(loop, &timer->after_event, fire, timer));
}

bool timer_pending(const Timer *timer) {
    return timer->after_event || timer->source;
}

void timer_done(Timer *timer) {
    timer->source = sd_event_source_disable_unref(timer->source);
    timer->after_event = sd_event_source_disable_unref(timer->after_event);
}
