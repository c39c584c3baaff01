/* level.h: all of a node's devices that have one Level, such as its two supplies, run side by side as one. */
#pragma once

#include "power/agent.h"

typedef struct LevelRun LevelRun;

typedef struct LevelRequest {
    const FenceConfig *const *devices; /* of any level; needed only during the call */
    int64_t level;
    const char *node;
    Power wanted;  /* a reading says so only if every device does */
    bool switches; /* otherwise it reads */
    AgentDone done;
    void *userdata;
} LevelRequest;

LevelRun *level_start(const LevelRequest *request); /* NULL if no device has that level */
void level_cancel(LevelRun *run);                   /* takes NULL */
