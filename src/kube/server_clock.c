#include "kube/server_clock.h"

/* This host's clock may gain on the server's by up to 500 parts in a million, the most that NTP corrects. */
#define DRIFT_DIVISOR 2000

Usec server_clock_now(const ServerClock *clock, Usec now) {
    Usec elapsed = now - clock->at;
    return clock->time == 0 ? 0 : clock->time + elapsed - elapsed / DRIFT_DIVISOR;
}

void server_clock_observe(ServerClock *clock, Usec date, Usec sent, Usec received) {
    if (date <= 0)
        return;
    /* Date is rounded down to a second, and was written between the two moments. A bound above what that allows
     * means that the server's clock has stepped back. */
    Usec bound = server_clock_now(clock, received);
    if (date > bound || bound > date + SECOND + (received - sent))
        *clock = (ServerClock){ .time = date, .at = received };
}
