/* Every command, in the order of --help. */
#include "reapctl/command.h"

#define COMMANDS(ROW)                                                                                                  \
    ROW(status)                                                                                                        \
    ROW(history)                                                                                                       \
    ROW(show)                                                                                                          \
    ROW(explain)                                                                                                       \
    ROW(restore)                                                                                                       \
    ROW(pause)                                                                                                         \
    ROW(resume)                                                                                                        \
    ROW(fence)                                                                                                         \
    ROW(confirm_off)                                                                                                   \
    ROW(record)                                                                                                        \
    ROW(replay)                                                                                                        \
    ROW(check)                                                                                                         \
    ROW(enroll)                                                                                                        \
    ROW(rbac)                                                                                                          \
    ROW(reload)                                                                                                        \
    ROW(accept)                                                                                                        \
    ROW(backup)                                                                                                        \
    ROW(import)

#define DECLARE(name) extern const Command command_##name;
COMMANDS(DECLARE)

#define ADDRESS(name) &command_##name,
const Command *const commands[] = { COMMANDS(ADDRESS) NULL };
