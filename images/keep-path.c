// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Preloaded into virtiofsd, which turns its folder into a canonical path and
 * opens that at every mount.  By then a guest may have put a link on the way,
 * and a path that is not UTF-8 is refused.  vcx names the folder by a
 * descriptor instead, and this keeps that name as it is.
 */
#include <string.h>

char *realpath(const char *path, char *buffer)
{
    return buffer ? strcpy(buffer, path) : strdup(path);
}
