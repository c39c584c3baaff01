/* server_clock.h: a lower bound of a server's time, from the Date headers of its replies. No I/O.
 * SENT, RECEIVED and NOW are clock_boot(). */
#pragma once

#include "base/clock.h"

/* Zero is unknown. */
typedef struct ServerClock {
    Usec time; /* the server's clock had reached this */
    Usec at;   /* by this moment */
} ServerClock;

void server_clock_observe(ServerClock *clock, Usec date, Usec sent, Usec received);
Usec server_clock_now(const ServerClock *clock, Usec now); /* 0 if unknown */
