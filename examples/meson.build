# SPDX-License-Identifier: GPL-2.0-or-later

guest_programs += {
  'loopback-write': files('loopback-write.c'),
}
