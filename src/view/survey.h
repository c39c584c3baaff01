/* survey.h: reads a few things anew, straight from the API server, into a view of their own. */
#pragma once

#include "view/view.h"

typedef struct Survey Survey;

/* Runs from the loop, once, and may free the survey. ERROR is NULL only if every read was whole. */
typedef void (*SurveyDone)(void *userdata, const View *fresh, const char *error);

/* Add at least one read before the loop turns. They run together. */
Survey *survey_new(KubeClient *client, SurveyDone done, void *userdata);
void survey_free(Survey *survey); /* takes NULL; cancels what is left */

/* An object that is gone is no error: it is absent from the view. */
void survey_get(Survey *survey, Kind kind, const char *namespace, const char *name);
/* NAMESPACE and both selectors may be NULL. They are plain text, and escaped here. */
void survey_list(Survey *survey, Kind kind, const char *namespace, const char *labels, const char *fields);
