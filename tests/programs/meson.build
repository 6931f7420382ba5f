# SPDX-License-Identifier: GPL-2.0-or-later

rig = files('rig.c', 'memory.c')
guest_programs += {
  'crowd': rig + files('crowd.c'),
  'each-verb': rig + files('each-verb.c', 'xrc.c'),
  'longest-message': rig + files('longest-message.c'),
  'misuse-test': rig + files('verbs-test.c', 'misuse/pinning.c', 'misuse/raw.c',
                             'misuse/requests.c', 'misuse/tampering.c'),
  'mr-shell': rig + files('mr-shell.c'),
  'paging-race': rig + files('paging-race.c'),
  'peer-check': files('peer-check.c'),
  'random-verbs': rig + files('random-verbs.c', 'random-worker.c'),
  'reach-limits': rig + files('reach-limits.c'),
  'verbs-bench': rig + files('verbs-bench.c'),
  'verbs-test': rig + files('verbs-test.c', 'access.c', 'objects.c', 'paging.c',
                            'queues.c', 'registration.c', 'sharing.c', 'srq.c',
                            'transfer.c', 'windows.c', 'xrc.c'),
  'witness': rig + files('witness.c'),
}
