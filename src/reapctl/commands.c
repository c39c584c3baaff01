/* Every command, in the order of --help. */
#include "reapctl/command.h"

const Command *const commands[] = {
    NULL,
};
