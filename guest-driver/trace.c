// SPDX-License-Identifier: GPL-2.0
/* Instantiates the tracepoints, whose expansion sparse cannot follow. */
#ifndef __CHECKER__
#define CREATE_TRACE_POINTS
#include "trace.h"
#endif
