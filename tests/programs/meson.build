# SPDX-License-Identifier: GPL-2.0-or-later

guest_programs += {
  'verbs-test': files('verbs-test.c', 'rig.c', 'access.c', 'objects.c',
                      'registration.c', 'transfer.c'),
}
