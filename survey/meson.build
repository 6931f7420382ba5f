# SPDX-License-Identifier: GPL-2.0-or-later

guest_programs += {
  'vcx-survey': files(
    'clock.c', 'counters.c', 'end.c', 'main.c', 'observe.c', 'pair.c',
    'report.c', 'tcp.c',
    'probes/access.c', 'probes/completion.c', 'probes/datagram.c',
    'probes/flush.c', 'probes/inline.c', 'probes/limits.c', 'probes/local.c',
    'probes/receive.c', 'probes/registration.c', 'probes/retry.c',
    'probes/window.c'),
  'vcx-selftest': files(
    'selftest/adapter.c', 'selftest/main.c', 'selftest/memory.c',
    'selftest/peers.c'),
}
