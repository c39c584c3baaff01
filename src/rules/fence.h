/* fence.h: FenceAfter, the part of [Nodes] that powers off a dead node. */
#pragma once

#include "rules/trial.h"

/* The policy fences, and the node is down and not known to be off. */
bool fence_is_in_question(const Facts *facts, const Policy *policy);
/* TRIAL has passed the policy's filters and protections, or failed them. Returns the fence or OTHER, the policy's
 * verdict without it, whichever comes first. */
Verdict fence_or(Trial *trial, const Facts *facts, Verdict other);
