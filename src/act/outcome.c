/* How an action ends: done, failed, taken back without a record, or left open until a read settles it. */
#include "act/act.h"

#include "base/log.h"
#include "base/text.h"

void action_read_in_turn(Action *action) {
    action_take_turn(action, action->actions->hooks->read);
}

static void read_again(void *action) {
    action_read_in_turn(action);
}

void action_read_after(Action *action, Usec delay) {
    action_yield_turn(action);
    action->timer.fire = read_again;
    timer_start(&action->timer, delay);
}

/* After this many reads without a result, reapctl and --once stop waiting for the outcome. */
#define READS_AWAITED 3

void action_answer(Action *action, const Record *record, const char *error) {
    OrderDone done = MOVE(action->order.done);
    if (done)
        done(action->order.userdata, record, error);
}

typedef struct Answer {
    OrderDone done;
    void *userdata;
} Answer;

static void answer_when_saved(void *userdata, const Record *record, UNUSED int result) {
    CLEANUP_FREE Answer *answer = userdata;
    answer->done(answer->userdata, record, record->result == RESULT_DONE ? NULL : record->message);
}

/* A record that is no longer open is an outcome, and is reported. */
static void end(Action *action, Ending ending) {
    const Record *record = action->record;
    action->actions->failed += ending == ENDING_FAILED;
    action->actions->hooks->ended(action, ending);

    Record *outcome = record_is_open(record) ? NULL : MOVE(action->record);
    if (outcome && action->order.done) {
        Answer *answer = NEW(Answer);
        *answer = (Answer){ action->order.done, action->order.userdata };
        report(action->actions->reporter, outcome, answer_when_saved, answer);
    } else if (outcome)
        report(action->actions->reporter, outcome, NULL, NULL);
    action_free(action);
}

void action_succeed(Action *action) {
    Record *record = action->record;
    record->result = RESULT_DONE;
    if (action->ordered && action_does(record->action, BRINGS_BACK) && record->reason)
        text_setf(&record->message, "%s: %s", or_else(record->message, "ordered"), record->reason);
    if (action->step->succeeded)
        action->step->succeeded(action);
    end(action, ENDING_DONE);
}

bool action_may_have_landed(const Action *action) {
    return action->step->may_have_landed && action->step->may_have_landed(action);
}

void action_end_failed(Action *action, Ending ending, const char *why) {
    if (action->step->only_notes) {
        action->record->result = RESULT_DONE;
        text_setf(&action->record->message, "%s. reapd has yet to note that in the cluster (%s)",
                  action->record->message, why);
        end(action, ending);
        return;
    }
    bool unknown = action_may_have_landed(action);
    record_setback(action->record, unknown ? RESULT_UNKNOWN : RESULT_FAILED, GUARD_NONE, why);
    if (unknown)
        action->record->detail.closed = true;
    end(action, ending);
}

typedef struct IntentRemoval {
    StoreJob job;
    int64_t id;
} IntentRemoval;

static int write_removal(Store *store, StoreJob *job) {
    return store_delete_record(store, CONTAINER_OF(job, IntentRemoval, job)->id);
}

static void free_removal(StoreJob *job, UNUSED int result) {
    free(CONTAINER_OF(job, IntentRemoval, job));
}

/* No write left, or the object had changed first, so there is nothing to remember. */
static void take_back(Action *action, Ending ending, const char *why) {
    if (action->record->id) {
        IntentRemoval *removal = NEW(IntentRemoval);
        *removal =
            (IntentRemoval){ { .write = write_removal, .done = free_removal, .insists = true }, action->record->id };
        store_queue(action->actions->store, &removal->job);
    }
    if (!action->ordered) {
        CLEANUP_FREE char *object = record_object(action->record);
        log_about(ending == ENDING_FAILED ? LOG_WARNING : LOG_DEBUG, action->actions->cluster,
                  "%s of %s called off: %s", action_name(action->record->action), object, why);
    }
    action_answer(action, NULL, why);
    end(action, ending);
}

void action_fail(Action *action, const char *why) {
    if (action->order.dry_run)
        take_back(action, ENDING_FAILED, why);
    else
        action_end_failed(action, ENDING_FAILED, why);
}

/* Once for each record, however many processes take it up. */
static void announce_unknown(Action *action) {
    Record *record = action->record;
    if (!action->uncertain || record->detail.announced)
        return;
    record->detail.announced = true;
    report(action->actions->reporter, record_copy(record), NULL, NULL);
}

void action_settle_later(Action *action, const char *why) {
    Usec delay = MIN((250 * MSEC) << MIN(action->reads, 8), 10 * SECOND);
    action_read_after(action, action->actions->stopping ? NEVER : delay);
    if (action->stage == STAGE_WAITING || (action->reads < READS_AWAITED && timer_pending(&action->timer)))
        return;

    action->stage = STAGE_WAITING;
    actions_wake(action->actions);
    announce_unknown(action);
    CLEANUP_FREE char *object = record_object(action->record);
    CLEANUP_FREE char *message =
        xasprintf("the outcome of the %s of %s is not known yet (%s). It is left alone until a read settles it",
                  action_name(action->record->action), object, or_else(action->error, why));
    if (!action->order.done)
        log_about(LOG_WARNING, action->actions->cluster, "%s", message);
    action_answer(action, action->record, message);
}

void action_give_up(Action *action, Ending ending, const char *why) {
    bool owed = action->continues || action->step->completes;
    if (action->uncertain || (owed && action->actions->stopping))
        action_settle_later(action, why);
    else if (action->sends > (ending == ENDING_CALLED_OFF ? action->too_late : 0) || owed)
        action_end_failed(action, ending, why);
    else
        take_back(action, ending, why);
}

void action_call_off(Action *action, const char *why) {
    /* An uncertain action stays open, so whatever it waits for is cancelled here. */
    action->actions->hooks->cancel(action);
    store_unqueue(action->actions->store, &action->intent);
    timer_done(&action->timer);
    action->blocked = false;
    if (action->stage != STAGE_DORMANT)
        action_give_up(action, ENDING_CALLED_OFF, why);
}
