# SPDX-License-Identifier: GPL-2.0-or-later

guest_programs += {
  'loopback-write': files('loopback-write.c'),
}

foreach name : ['source-changed', 'key-in-use-send', 'key-in-use-recv',
                'unfenced-read', 'unfenced-umr', 'too-many-reads',
                'mtu-mismatch', 'mtu-too-large', 'last-byte']
  foreach program : [name, name + '-mended']
    guest_programs += {
      program: files('hazards/pair.c', 'hazards' / program + '.c'),
    }
  endforeach
endforeach
