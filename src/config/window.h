/* window.h: the times of the week in which a rule may act, such as "Mon..Fri 09:00-17:00 Europe/Berlin". */
#pragma once

#include "base/clock.h"

int form_windows(const char *text, char **error);
/* The first moment from AT on that lies in one of them. TEXT has passed form_windows. */
Usec windows_next_open(const char *text, Usec at);
