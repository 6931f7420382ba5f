/*
 * A libqos driver for vcx: an adapter with rich state, for migration tests
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_SCENE_H
#define VCX_DRIVER_SCENE_H

#include "../fuzz/stage.h"
#include "migration.h"

#define SCENE_PROPERTIES "check=on,blueflame=on,roce-v1=on,vfs=1"

/* An adapter with objects of every kind, and unfinished work of many. */
typedef struct Scene {
    Adapter a;
    Stage stage;
    Region source;
    Region target;
    int64_t now;
} Scene;

void scene_start(Scene *scene);
void let_work_finish(QTestState *qts);
/* Checks that the work ends as it should, and stops QEMU. */
void scene_finish(Scene *scene);

/* Returns what all the queries say. */
char *listings_as_json(QTestState *qts);
bool is_running(QTestState *qts);
Destination destination_at(const char *properties, int64_t now);

#endif
