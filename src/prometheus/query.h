/* query.h: asks a cluster's Prometheus which nodes were in use. */
#pragma once

#include "config/config.h"
#include "prometheus/testimony.h"

typedef struct Question Question;

/* Comes from the loop, once, and frees the question. Takes what TESTIMONY holds over. */
typedef void (*QuestionDone)(void *userdata, Testimony testimony);

/* CONFIG has a PrometheusURL, and is not kept. Its files are read each time, so a new secret needs no reload. */
Question *prometheus_ask(const ClusterConfig *config, Usec span, QuestionDone done, void *userdata);
void question_cancel(Question *question); /* takes NULL, and calls nothing back */
